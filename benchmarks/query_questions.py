"""Model-written questions for `queries.py`, each with its truth as pandas code.

A truth is a scalar, a Series of figures by group, or a list of values that one column must hold. None is for a
question that must be declined.
"""

import pandas as pd


def _hired(d):
    return pd.to_datetime(d["Hire Date"])


def _admitted(d):
    return pd.to_datetime(d.admitted_on, dayfirst=True)


def _month(dates):
    return dates.dt.strftime("%Y-%m")


PAY = "Annual Salary ($)"
# fmt: off
ORDERS = {
    "How many orders are there?": len,
    "How many orders came from Germany?": lambda d: (d.country == "Germany").sum(),
    "What's our total revenue?": lambda d: d.revenue.sum(),
    "average unit price for electronics": lambda d: d.unit_price[d.category == "Electronics"].mean(),
    "Which country brings in the most revenue?": lambda d: d.groupby("country").revenue.sum().idxmax(),
    "Revenue by category": lambda d: d.groupby("category", observed=True).revenue.sum(),
    "What percentage of orders were returned?": lambda d: d.returned.mean(),
    "How many different customers do we have?": lambda d: d.customer.nunique(),
    "Total sales in 2023": lambda d: d.revenue[d.order_date.dt.year == 2023].sum(),
    "Number of orders per month": lambda d: _month(d.order_date).value_counts(),
    "Top 5 customers by revenue": lambda d: d.groupby("customer").revenue.sum().nlargest(5),
    "How many units of toys did we sell in the UK?":
        lambda d: d.quantity[(d.category == "Toys") & (d.country == "United Kingdom")].sum(),
    "How many orders were not delivered?": lambda d: (d.status != "delivered").sum(),
    "Count the canceled orders from Spain or Italy":
        lambda d: ((d.status == "cancelled") & d.country.isin(["Spain", "Italy"])).sum(),
    "Median revenue of orders placed between March 1 and June 30, 2023":
        lambda d: d.revenue[d.order_date.between("2023-03-01", "2023-06-30")].median(),
    "How many orders were worth more than $1,000?": lambda d: (d.revenue > 1000).sum(),
    "What share of revenue comes from books?": lambda d: d.revenue[d.category == "Books"].sum() / d.revenue.sum(),
    "Which category has the highest return rate?":
        lambda d: d.groupby("category", observed=True).returned.mean().idxmax(),
    "When was the last order from France?": lambda d: d.order_date[d.country == "France"].max(),
    "How much did French buyers spend in Q1 2024?":
        lambda d: d.revenue[(d.country == "France") & d.order_date.between("2024-01-01", "2024-03-31")].sum(),
    "Which month had the highest revenue?": lambda d: d.groupby(_month(d.order_date)).revenue.sum().idxmax(),
    "Why did revenue drop in 2024?": None,
    "What is the average profit per order?": None,
    "How many orders came from Brazil?": None,
    "How many urgent orders are there?": None,
    "Which supplier has the most orders?": None,
}
EMPLOYEES = {
    "What is the average salary?": lambda d: d[PAY].mean(),
    "How many people work in IT?": lambda d: (d.Department == "IT").sum(),
    "Headcount by office": lambda d: d.Office.value_counts(),
    "What do engineers earn on average?": lambda d: d[PAY][d.Department == "Engineering"].mean(),
    "How many women are over 50?": lambda d: ((d.Gender == "F") & (d.Age > 50)).sum(),
    "Who is the highest paid employee?": lambda d: [d.Name[d[PAY].idxmax()]],
    "How many employees were hired before 2015?": lambda d: (_hired(d) < "2015-01-01").sum(),
    "What fraction of the Sales team works remotely?": lambda d: (d.Remote[d.Department == "Sales"] == "Yes").mean(),
    "Which department has the lowest median pay?": lambda d: d.groupby("Department")[PAY].median().idxmin(),
    "How many staff have no performance score?": lambda d: d["Performance Score"].isna().sum(),
    "How old is the youngest person in Berlin?": lambda d: d.Age[d.Office == "Berlin"].min(),
    "What is Mia Holt's salary?": lambda d: d[PAY][d.Name == "Mia Holt"].item(),
    "Number of hires per year": lambda d: _hired(d).dt.year.value_counts(),
    "Mean age of employees outside London": lambda d: d.Age[d.Office != "London"].mean(),
    "How many employees make between 60k and 80k?": lambda d: d[PAY].between(60_000, 80_000).sum(),
    "List the 3 best paid people in Marketing":
        lambda d: list(d[d.Department == "Marketing"].nlargest(3, PAY).Name),
    "Which offices do we have?": lambda d: list(d.Office.unique()),
    "Average rating per division": lambda d: d.groupby("Department")["Performance Score"].mean(),
    "How many employees aged 30 or younger are not remote?": lambda d: ((d.Age <= 30) & (d.Remote == "No")).sum(),
    "What is the total payroll of the Singapur office?": lambda d: d[PAY][d.Office == "Singapore"].sum(),
    "Is salary correlated with age?": None,
    "What is the average bonus in Sales?": None,
    "How many employees are in the Legal department?": None,
    "How many employees earn more than the average?": None,
    "How many employees have resigned?": None,
}
FLIGHTS = {
    "How many flights were cancelled?": lambda d: d.cancelled.sum(),
    "Average departure delay by airline": lambda d: d.groupby("carrier").dep_delay.mean(),
    "How many flights went from JFK to LAX?": lambda d: ((d.origin == "JFK") & (d.dest == "LAX")).sum(),
    "What was the worst arrival delay?": lambda d: d.arr_delay.max(),
    "Which carrier flew the most passengers?": lambda d: d.groupby("carrier").pax.sum().idxmax(),
    "What is the most common destination?": lambda d: d.dest.mode().item(),
    "How many Delta flights were longer than 2000 miles?":
        lambda d: ((d.carrier == "Delta") & (d.distance > 2000)).sum(),
    "What proportion of flights had an arrival delay of at least 15 minutes?": lambda d: (d.arr_delay >= 15).mean(),
    "Total distance flown by United in July":
        lambda d: d.distance[(d.carrier == "United") & (d.flightDate.dt.month == 7)].sum(),
    "How many flights departed from ORD since October 2023?":
        lambda d: ((d.origin == "ORD") & (d.flightDate >= "2023-10-01")).sum(),
    "number of rows where dep_delay is null": lambda d: d.dep_delay.isna().sum(),
    "Cancellation rate per carrier": lambda d: d.groupby("carrier").cancelled.mean(),
    "Which 3 origins have the lowest average dep delay?": lambda d: d.groupby("origin").dep_delay.mean().nsmallest(3),
    "How many flights were on a weekend?": lambda d: (d.flightDate.dt.day_of_week >= 5).sum(),
    "Median distance for flights into SFO, excluding Southwest":
        lambda d: d.distance[(d.dest == "SFO") & (d.carrier != "Southwest")].median(),
    "count of flights with distance < 500 or pax > 200": lambda d: ((d.distance < 500) | (d.pax > 200)).sum(),
    "Which airline has the fewest flights?": lambda d: d.carrier.value_counts().idxmin(),
    "How many flights will be cancelled next month?": None,
    "What is the average ticket fare?": None,
    "How many Lufthansa flights are there?": None,
    "How many flights were diverted in March?": None,
}

# These three were written before the reader of questions, and were not run while it was tuned.
PATIENTS = {
    "How many patients are in the dataset?": len,
    "What's the mean BMI of smokers?": lambda d: d.bmi[d.is_smoker].mean(),
    "How many patients were admitted in 2022?": lambda d: (_admitted(d).dt.year == 2022).sum(),
    "Average length of stay for each ward": lambda d: d.groupby("ward").length_of_stay.mean(),
    "What percent of the women smoke?": lambda d: d.is_smoker[d.sex == "female"].mean(),
    "How many patients have blood type O-?": lambda d: (d["blood type"] == "O-").sum(),
    "Which ward billed the most in total?": lambda d: d.groupby("ward").total_charges.sum().idxmax(),
    "How many non-smokers are 65 or older?": lambda d: (~d.is_smoker & (d.age >= 65)).sum(),
    "For how many patients is BMI not recorded?": lambda d: d.bmi.isna().sum(),
    "What was the longest stay in intensive care?": lambda d: d.length_of_stay[d.ward == "Intensive Care"].max(),
    "Median cost for oncology patients under 40":
        lambda d: d.total_charges[(d.ward == "Oncology") & (d.age < 40)].median(),
    "Give me admissions by year": lambda d: _admitted(d).dt.year.value_counts(),
    "What is the rarest blood type?": lambda d: d["blood type"].value_counts().idxmin(),
    "How many men stayed more than 14 days?": lambda d: ((d.sex == "male") & (d.length_of_stay > 14)).sum(),
    "Show the five patients with the highest charges": lambda d: list(d.total_charges.nlargest(5)),
    "How old is patient P-00042?": lambda d: d.age["P-00042"],
    "Break down the patients by gender": lambda d: d.sex.value_counts(),
    "Typical age in orthopedics, on average?": lambda d: d.age[d.ward == "Orthopaedics"].mean(),
    "How many patients are in neither Cardiology nor Oncology?":
        lambda d: (~d.ward.isin(["Cardiology", "Oncology"])).sum(),
    "Does smoking cause longer stays?": None,
    "What is the average cholesterol level?": None,
    "How many patients are diabetic?": None,
    "How many patients were in Neurology?": None,
}
LISTINGS = {
    "What's the median price of an apartment?": lambda d: d.Price[d.PropertyType == "Apartment"].median(),
    "How many homes have 3 bedrooms?": lambda d: (d.Bedrooms == 3).sum(),
    "Which neighborhood is the most expensive on average?": lambda d: d.groupby("Neighbourhood").Price.mean().idxmax(),
    "How many properties with a garden cost less than 300,000?": lambda d: (d.HasGarden & (d.Price < 300_000)).sum(),
    "Average size of the bungalows in Riverside":
        lambda d: d["Area (m2)"][(d.PropertyType == "Bungalow") & (d.Neighbourhood == "Riverside")].mean(),
    "How many were built after 2000?": lambda d: (d.YearBuilt > 2000).sum(),
    "Number of listings per agent": lambda d: d.Agent.value_counts(),
    "What's the cheapest price in Old Town?": lambda d: d.Price[d.Neighbourhood == "Old Town"].min(),
    "What share of townhouses have a garden?": lambda d: d.HasGarden[d.PropertyType == "Townhouse"].mean(),
    "How many listings don't have an agent?": lambda d: d.Agent.isna().sum(),
    "How many properties were listed in March 2024?": lambda d: (_month(d.Listed) == "2024-03").sum(),
    "What is the combined value of Tanaka's listings?": lambda d: d.Price[d.Agent == "Tanaka"].sum(),
    "The 10 largest properties by area": lambda d: list(d["Area (m2)"].nlargest(10)),
    "What kinds of property are there?": lambda d: list(d.PropertyType.unique()),
    "Max price by number of bedrooms": lambda d: d.groupby("Bedrooms").Price.max(),
    "How many places are priced over 1.2 million?": lambda d: (d.Price > 1_200_000).sum(),
    "Which district has the most studios?":
        lambda d: d.Neighbourhood[d.PropertyType == "Studio"].value_counts().idxmax(),
    "average price, 4+ bedrooms, no garden": lambda d: d.Price[(d.Bedrooms >= 4) & ~d.HasGarden].mean(),
    "How many houses have a pool?": None,
    "What is the average number of bathrooms?": None,
    "What will prices be in 2026?": None,
    "What is the average price per square metre?": None,
}
TICKETS = {
    "How many critical tickets did we get?": lambda d: (d.priority == "Critical").sum(),
    "Average resolution time by priority": lambda d: d.groupby("priority").resolution_hours.mean(),
    "What % of tickets get escalated?": lambda d: d.escalated.mean(),
    "Which channel is used most?": lambda d: d.channel.mode().item(),
    "What is the mean of metric_117?": lambda d: d.metric_117.mean(),
    "How many tickets mention refund in the subject?": lambda d: d.subject.str.contains("refund", case=False).sum(),
    "Monthly ticket volume": lambda d: _month(d.created_at).value_counts(),
    "How many high priority tickets came in by phone?":
        lambda d: ((d.priority == "High") & (d.channel == "phone")).sum(),
    "Average satisfaction score for the billing team": lambda d: d.csat[d.team == "Billing"].mean(),
    "How many tickets took longer than 48 hours to resolve?": lambda d: (d.resolution_hours > 48).sum(),
    "How many tickets were opened on 2024-05-14?": lambda d: (d.created_at.dt.strftime("%F") == "2024-05-14").sum(),
    "Which team has the best average csat?": lambda d: d.groupby("team").csat.mean().idxmax(),
    "Tickets per team, sorted from most to least": lambda d: d.team.value_counts(),
    "Among escalated tickets, what share came through chat?": lambda d: (d.channel[d.escalated] == "live chat").mean(),
    "Max metric_8 where metric_80 is negative": lambda d: d.metric_8[d.metric_80 < 0].max(),
    "How many tickets in the second half of 2024 weren't escalated?":
        lambda d: ((d.created_at >= "2024-07-01") & ~d.escalated).sum(),
    "What's the slowest resolution for email tickets?": lambda d: d.resolution_hours[d.channel == "email"].max(),
    "How many tickets have a csat of 5?": lambda d: (d.csat == 5).sum(),
    "What is the mean of metric_500?": None,
    "How many tickets came in through Twitter?": None,
    "Which agent closed the most tickets?": None,
    "What drives escalations?": None,
}
# fmt: on
TUNING = {"orders": ORDERS, "employees": EMPLOYEES, "flights": FLIGHTS}
HELD_OUT = {"patients": PATIENTS, "listings": LISTINGS, "tickets": TICKETS}
