"""Seeded, generated tables for `queries.py`."""

import numpy as np
import pandas as pd


def _days(random, start, days, rows):
    return pd.Timestamp(start) + pd.to_timedelta(random.integers(0, days, rows), "D")


def _with_nulls(random, values, share):
    return pd.Series(values).mask(random.random(len(values)) < share)


def orders(rows=3000):
    random = np.random.default_rng(1)
    quantity, price = random.integers(1, 12, rows), random.gamma(2, 40, rows).round(2)
    return pd.DataFrame(
        {
            "order_id": np.arange(10_000, 10_000 + rows),
            "order_date": _days(random, "2022-01-01", 1000, rows),
            "customer": [f"C{number:03}" for number in random.integers(0, 400, rows)],
            "country": random.choice(["Germany", "France", "Spain", "United Kingdom", "Italy"], rows),
            "category": pd.Categorical(random.choice(["Electronics", "Books", "Toys", "Home & Garden"], rows)),
            "quantity": quantity,
            "unit_price": price,
            "revenue": (quantity * price).round(2),
            "status": random.choice(["delivered", "shipped", "cancelled", "pending"], rows, p=[0.6, 0.2, 0.12, 0.08]),
            "returned": random.random(rows) < 0.1,
        }
    )


def employees(rows=400):
    random = np.random.default_rng(2)
    given = "Ada Ben Cleo Dev Eva Finn Gia Hugo Ines Jon Kira Leo Mia Nils Omar Pia Quin Rosa Sam Tess"
    family = "Abe Bell Cruz Diaz Egan Fox Gray Holt Ito Jung Kemp Lund Moss Nash Orr Park Reed Shaw Tate Voss"
    return pd.DataFrame(
        {
            "Name": [f"{first} {last}" for first in given.split() for last in family.split()][:rows],
            "Department": random.choice(["Engineering", "Sales", "Marketing", "HR", "IT"], rows),
            "Gender": random.choice(["F", "M"], rows),
            "Age": random.integers(21, 66, rows),
            "Annual Salary ($)": random.normal(70_000, 15_000, rows).round(),
            "Hire Date": _days(random, "2012-01-01", 4400, rows).strftime("%Y-%m-%d"),
            "Remote": random.choice(["Yes", "No"], rows, p=[0.3, 0.7]),
            "Office": random.choice(["New York", "London", "Berlin", "Singapore"], rows),
            "Performance Score": _with_nulls(random, random.integers(1, 6, rows), 0.1),
        }
    )


def flights(rows=5000):
    random = np.random.default_rng(3)
    airports = ["JFK", "LAX", "ORD", "SFO", "ATL", "DEN"]
    return pd.DataFrame(
        {
            "flightDate": _days(random, "2023-01-01", 365, rows),
            "carrier": random.choice(["Delta", "United", "Southwest", "JetBlue"], rows),
            "origin": random.choice(airports, rows),
            "dest": random.choice(airports, rows),
            "dep_delay": _with_nulls(random, random.gamma(1.2, 20, rows).round(1) - 10, 0.03),
            "arr_delay": random.gamma(1.2, 25, rows).round(1) - 15,
            "distance": random.integers(200, 2800, rows),
            "pax": random.integers(40, 220, rows),
            "cancelled": (random.random(rows) < 0.04).astype(int),
        }
    )


def patients(rows=1200):
    random = np.random.default_rng(4)
    return pd.DataFrame(
        {
            "patient_id": [f"P-{number:05}" for number in range(rows)],
            "sex": random.choice(["female", "male"], rows),
            "age": random.integers(18, 95, rows),
            "ward": random.choice(["Cardiology", "Oncology", "Intensive Care", "Orthopaedics"], rows),
            "blood type": random.choice(["A+", "A-", "B+", "O+", "O-", "AB+"], rows),
            "admitted_on": _days(random, "2021-01-01", 1095, rows).strftime("%d/%m/%Y"),
            "length_of_stay": random.integers(1, 30, rows),
            "bmi": _with_nulls(random, random.normal(27, 4, rows).round(1), 0.08),
            "is_smoker": random.random(rows) < 0.22,
            "total_charges": random.gamma(2, 4000, rows).round(2),
        }
    ).set_index("patient_id")


def listings(rows=900):
    random = np.random.default_rng(5)
    return pd.DataFrame(
        {
            "Neighbourhood": random.choice(["Old Town", "Riverside", "Hillcrest", "Docklands", "West End"], rows),
            "PropertyType": random.choice(["Apartment", "Townhouse", "Bungalow", "Studio"], rows),
            "Price": random.integers(90_000, 1_400_000, rows),
            "Bedrooms": random.integers(1, 6, rows),
            "Area (m2)": random.gamma(6, 18, rows).round(1),
            "YearBuilt": random.integers(1920, 2024, rows),
            "HasGarden": random.random(rows) < 0.4,
            "Agent": _with_nulls(random, random.choice(["Okafor", "Lindqvist", "Tanaka", "Moreau"], rows), 0.05),
            "Listed": _days(random, "2023-06-01", 540, rows),
        }
    )


def tickets(rows=2500):
    """It has 200 columns."""
    random = np.random.default_rng(6)
    subjects = ["Cannot log in", "Refund request", "Password reset", "Late refund", "App crashes", "Wrong invoice"]
    named = {
        "ticket_no": np.arange(rows) + 500,
        "created_at": _days(random, "2024-01-01", 366, rows) + pd.to_timedelta(random.integers(0, 86_400, rows), "s"),
        "priority": random.choice(["Low", "Medium", "High", "Critical"], rows, p=[0.4, 0.3, 0.2, 0.1]),
        "channel": random.choice(["email", "phone", "live chat"], rows),
        "team": random.choice(["Billing", "Technical", "Onboarding"], rows),
        "subject": [f"{each} (case {number})" for number, each in enumerate(random.choice(subjects, rows))],
        "resolution_hours": random.gamma(2, 9, rows).round(2),
        "csat": _with_nulls(random, random.integers(1, 6, rows), 0.3),
        "escalated": random.random(rows) < 0.15,
    }
    return pd.DataFrame({f"metric_{number}": random.normal(size=rows) for number in range(191)} | named)
