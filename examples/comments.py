"""Made-up comments on a restaurant for study.ipynb, pieced together from phrases, so that each one's label is known.

Many praise one thing and complain of another, which misleads a model. Complaints about service rise by month.
"""

import random

import pandas as pd

DISHES = ["soup", "risotto", "steak", "salmon", "curry", "pizza", "lamb", "salad", "burger", "pasta", "pie", "omelette"]
STAFF = ["waiter", "waitress", "manager", "host", "bartender"]
OPENINGS = ["", "", "", "Came for lunch.", "Birthday dinner.", "Second visit.", "Table for six.", "Quick stop."]
COMPLAINTS = {
    "service": [
        "The {staff} was rude to us.",
        "We waited {number} minutes for the {dish}.",
        "Nobody came to take our order.",
        "I had to ask three times for the bill.",
        "They forgot my {dish}, and never said sorry.",
        "Our booking had been lost.",
        "The {staff} rolled their eyes at me.",
        "I ordered the {dish} and got somebody else's meal.",
        "We might as well have been invisible.",
        "We were hurried out before dessert.",
    ],
    "food": [
        "The {dish} was cold.",
        "My {dish} tasted of nothing.",
        "Far too much salt in the {dish}.",
        "I had the {staff} take the burnt {dish} away.",
        "There was a hair in the {dish}.",
        "The {dish} had clearly come from a freezer.",
        "I would not give that {dish} to my dog.",
        "I was ill all night after the {dish}.",
        "The bread was stale.",
        "I make a better {dish} at home.",
    ],
    "price": [
        "The {dish} is overpriced.",
        "{number} dollars for the {dish} is a joke.",
        "They charge for tap water.",
        "The bill made my eyes water.",
        "A service charge of a fifth is too much.",
        "The same {dish} is half as much next door.",
        "It has become too expensive for us.",
        "Bring your life savings.",
    ],
}
PRAISE = {
    "service": [
        "The {staff} was lovely.",
        "We never had to wait.",
        "Service was quick.",
        "I cannot fault the staff.",
        "The {staff} fixed a mix-up at once.",
    ],
    "food": ["The {dish} was delicious.", "Not a bad {dish} at all.", "I would kill for that {dish}.", "Fresh bread."],
    "price": ["Good value.", "The bill was less than I feared.", "Only 9 dollars for the {dish}."],
    "room": ["Nice view of the river.", "A cosy room.", "It was busy, as always."],
}
LABELS = [*COMPLAINTS, "no complaint"]
PERCENTAGES = {"2025-04": [8, 22, 10, 60], "2025-05": [15, 20, 10, 55], "2025-06": [30, 18, 10, 42]}


def made_up_comments(rows_a_month=200):
    chance, rows = random.Random(0), []
    for month, percentages in PERCENTAGES.items():
        for label in chance.choices(LABELS, percentages, k=rows_a_month):
            rows.append((f"{month}-{chance.randint(1, 30):02}", _comment(label, chance), label))
    return pd.DataFrame(rows, columns=["date", "text", "known"]).sort_values("date", kind="stable", ignore_index=True)


def _comment(label, chance):
    praised = chance.sample([topic for topic in PRAISE if topic != label], chance.randint(1, 2))
    phrases = [chance.choice(PRAISE[topic]) for topic in praised]
    if label in COMPLAINTS:
        phrases[0] = chance.choice(COMPLAINTS[label])
    chance.shuffle(phrases)
    text = " ".join([chance.choice(OPENINGS), *phrases]).strip()
    return text.format(dish=chance.choice(DISHES), staff=chance.choice(STAFF), number=chance.randrange(35, 65, 5))
