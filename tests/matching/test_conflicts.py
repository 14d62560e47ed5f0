"""Which numbers and codes keep two records apart."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_llm.matching.conflicts import NumberCheck
from jupyter_llm.matching.records import Record
from jupyter_llm.matching.spelling import trigrams_of
from jupyter_llm.matching.tokens import tokens_of

pytestmark = pytest.mark.quick

APART = """
Dose 2.5 mg | Dose 25 mg
Dose 2,5 mg | take a dose of 25mg
Dose .5 mg | Dose 5 mg
Dose 1,000 mg | Dose 1 mg
Dose 5 mg | Dose 5 g
Dose 5 mg | a dose of 5 ml
Dose 50 mcg | Dose 50 mg
Syrup 250 mg/5 ml | Syrup 250mg/10ml
Vitamin B12 500 mcg | B12 vitamin, 1000 µg
Aspirin 500 mg, 20 tablets | Aspirin tablets 500mg (50 pack)
Milk 1% | Milk 2 %
Sugar 5 lb | 5 kg of sugar
Pipe 1/2 inch | Pipe 3/4"
Pipe 1½ in. | Pipe ½ inch
Cable 6' | Cable 6"
Rug 10 x 20 | Rug 20x10
Rug 10x10 cm | Rug 10×20 cm
Galaxy S21 128GB | Samsung Galaxy S21 (256 GB)
-100.00 | 100.00
Refund −100.00 | a refund of 100.00
Balance (300.00) | Balance 300.00
Balance 300.00- | Balance 300.00
Paid -$5 | Paid $5
Paid $100 | Paid €100
Paid $2.5k | Paid $25k
Freezer at -18 °C | Freezer at 18°C
Invoice 2024-0137 | Invoice 2024-0138
2024-0137 | 2024-0138
INV-2024-0137 Blue Kiln | Blue Kiln, INV-2024-0138
Invoice 4711 of Blue Kiln Pottery, 12 Mill Lane | Invoice 5822 of Blue Kiln Pottery, 12 Mill Lane
Kettle KT-200 | KT2000 kettle
Phone KX-TG6700B | Cordless phone KXTG6700S
Galaxy S21 | Galaxy S21+
Blue Kiln cola 330, 12 bottles | Blue Kiln cola 330, 24 bottles
Seat 12 | Seat 12A
Room 12, floor 3 | Room 3, floor 12
Section 1-23 | Section 12-3
Minutes of 2024-03-04 | Minutes, 3 April 2024
Minutes of 03/04/2024 | Minutes of 04/03/2024
Minutes of 4 March 2023 | Minutes of March 4, 2024
Sales in March 2024 | April 2024 sales
Report for Q1 2024 | Q2 2024 report
Annual report 2023 | The annual report for 2024
Meeting on Monday | Meeting on Tuesday
Train at 9:30 am | Train at 9:30 pm
Python 3.10 | Python 3.1
App v1.10 | App version 1.1
App 1.2.3 | App 1.23
Host 10.0.1.12 | Host 10.0.11.2
Shirt, size M | Shirt, size L
Blue shirt XL | Shirt, blue, XXL
Small coffee | Large coffee
Hepatitis A vaccine | Vaccine for hepatitis B
Rocky II | Rocky III
World War I | World War 2
Henry VIII | henry vii
Super Bowl XLVIII | Super Bowl XLIX
Second edition | 3rd edition
Two bedroom flat | 3 bedroom flat
第3章 | 第4章
Room ٣ | Room 4
Area 10² | Area 102
12 High Street, Springfield, IL 62704 | 14 High Street, Springfield, IL 62704
12 High Street, Springfield 62704 | 48 High Street, Springfield 62704
The board approved buying 12 new laptops for the team | The board approved buying 45 new laptops for the team
"""
TOGETHER = """
Dose 2.5 mg | dose: 2.50 mg
Dose 2.5 mg | Dose 2,5mg
Dose 0.5 g | Dose 500 milligrams
Dose 1,000 mg | Dose 1 g
Dose 25 mg | Dose 25
Beans 12 oz | Beans 340 g
Disk 1 TB | Disk 1000GB
Pipe 1/2 inch | Pipe 0.5"
Pipe 1½ inch | Pipe 1-1/2"
Rug 10x20 cm | Rug 10 × 20cm
Laptop 8 GB 15 inch | Laptop 15" 8GB
Laptop A1502 i5 2015 | Laptop 2015 i5 A1502
Paid 1.250,50 € | Paid EUR 1,250.50
Paid 1 250,50 | Paid 1250.5
Paid €1.250 | Paid 1250 euros
Paid $2.5k | Paid 2,500 USD
Balance (300.00) | Balance -300
Kettle - 100 | Kettle 100
Order# 12 | Order #12
Camera DSCH2 WMS3S | Camera WMS3S DSCH2
Agent 007 | Agent 7
Invoice 2024-0137 | invoice no. 2024/0137
Kettle KT-200 | KT 200 kettle
Kettle KT-200 | Kettle KT 200
Kettle KT-200 | KT200B kettle, 1.7 l
Mount 010-10823-00 | Mount 0101082300
Camera D300 - D300BODY | D300 Camera - 25432
Call (310) 246-1501 | Call 310/246-1501
Minutes of 2024-03-04 | Minutes of 4th March 2024
Minutes of 03/04/2024 | Minutes of 3 Apr 2024
Minutes of 25.12.2024 | Minutes of 12/25/24
Minutes of 4 March | Minutes of March 4, 2024
Train at 5pm | Train at 17:00
App v2.0 | App version 2
App 1.2.0 | App v1.2
Shirt, size M | Shirt, size medium
Shirt X-Large | Shirt XL
Rocky II | Rocky 2
Rocky | Rocky II
Second edition | 2nd edition
Room ٣ | Room ３
Can I pay 20 today? | Is it possible to pay 20 by 5?
John A. Smith | Smith, John A
Ada Okafor, 12 Mill Lane, Leeds 4814 | Ada Okafor, 12 Mill Lane, Leeds 4184
"""
PERSON = {"name": "Ada Okafor", "house": "12", "street": "Mill Lane", "postcode": "4814", "born": "1985-03-12"}
PERSON["soc_sec_id"] = "2635962"


def conflict(*texts):
    return in_both_orders(NumberCheck([Record(0, text) for text in texts]))


def records_conflict(*rows):
    records = [Record(0, "\n".join(row.values()), tuple(row.values())) for row in rows]
    return in_both_orders(NumberCheck(records, list(rows[0])))


def in_both_orders(check):
    assert check.conflict(0, 1) == check.conflict(1, 0)
    return check.conflict(0, 1)


@pytest.mark.parametrize("pair", APART.strip().splitlines())
def test_numbers_that_differ_conflict(pair):
    assert conflict(*pair.split(" | "))


@pytest.mark.parametrize("pair", TOGETHER.strip().splitlines())
def test_two_ways_to_write_a_number_do_not(pair):
    assert not conflict(*pair.split(" | "))


@pytest.mark.parametrize(
    "slip",
    [
        {"house": "41"},
        {"postcode": "4184"},
        {"born": "1985-03-21"},
        {"postcode": "4815"},
        {"soc_sec_id": "7364009"},
        {"postcode": ""},
    ],
)
def test_a_slip_is_excused_if_the_rest_of_the_record_agrees(slip):
    assert not records_conflict(PERSON, PERSON | slip | {"name": "Ada Okafro"})


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("no", "2024-0137", "2024-0138"),
        ("order_id", "4711", "5822"),
        ("sum", "2.5", "25"),
        ("sum", "-100", "100"),
        ("mg", "1250", "1750"),
        ("x", "250", "500"),
        ("x", "box of 12 eggs", "box of 24 eggs"),
        ("x", "1500", "2500"),
        ("due", "2024-03-01", "2024-04-01"),
    ],
)
def test_an_amount_or_a_serial_number_is_never_excused(name, one, other):
    assert records_conflict(PERSON | {name: one}, PERSON | {name: other})


def test_a_postcode_with_letters_may_be_mistyped_and_a_product_code_may_not():
    assert not records_conflict(PERSON | {"postcode": "LS11 4AB"}, PERSON | {"postcode": "LS11 4BA"})
    assert records_conflict(PERSON | {"bought": "KT200A"}, PERSON | {"bought": "KT200B"})


def test_a_slip_is_not_excused_if_little_else_agrees_or_the_rows_are_a_series():
    assert records_conflict({"name": "Blue Kiln Pottery", "no": "4711"}, {"name": "Blue Kiln Pottery", "no": "5822"})
    assert records_conflict(*(PERSON | {"house": number} for number in ("12", "41", "77")))


@pytest.mark.parametrize(
    "pair", ["I.B.M. | IBM", "AT&T e-mail | ATT Email", "Müller O’Neill | MULLER ONeill", "KX-TG67 | KXTG67"]
)
def test_case_accents_and_punctuation_do_not_change_a_spelling(pair):
    left, right = trigrams_of(pair.split(" | "))
    assert left.multiply(right).sum() == pytest.approx(1)


PIECES = [*"0123456789 .,-/:'\"$€%()x½²٣", "mg", " in", "v", "March", "pm", "XL", "II", "2024", "\ud800", "9" * 40]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text()


@settings(max_examples=100)
@given(TEXTS, TEXTS)
def test_any_two_texts_can_be_compared_and_none_conflicts_with_itself(text, other):
    conflict(text, other)
    assert not conflict(text, text)


@given(st.integers(-(10**9), 10**9), st.sampled_from([",.", ".,", " ,", "'."]))
def test_an_amount_is_read_however_it_is_grouped(cents, marks):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert tokens_of(f"Total {written} EUR")[1].value * 100 == cents
