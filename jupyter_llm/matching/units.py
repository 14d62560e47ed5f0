"""The units that a number may have, each with its dimension and its size in that dimension's base unit."""

from decimal import Decimal
from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    size: Decimal


_SIZES = {
    "mass": {
        "mcg μg ug microgram": "1e-6",
        "mg milligram": "1e-3",
        "g gram": "1",
        "kg kilo kilogram": "1e3",
        "oz ounce": "28.3495",
        "lb pound": "453.592",
    },
    "volume": {
        "ml millilitre milliliter": "1e-3",
        "cl": "0.01",
        "l litre liter": "1",
        "qt quart": "0.946353",
        "gal gallon": "3.78541",
    },
    "length": {
        "mm millimetre millimeter": "1e-3",
        "cm centimetre centimeter": "0.01",
        "m metre meter": "1",
        "km kilometre kilometer": "1e3",
        "in inch inches \" ''": "0.0254",
        "ft foot feet '": "0.3048",
        "mile": "1609.344",
    },
    "time": {"ms": "1e-3", "sec": "1", "min minute": "60", "h hr hour": "3600", "day": "86400", "week": "604800"},
    "months": {"month": "1", "yr year": "12"},
    "data": {"kb": "1024", "mb": "1048576", "gb": "1073741824", "tb": "1099511627776"},
    "frequency": {"hz": "1", "khz": "1e3", "mhz": "1e6", "ghz": "1e9"},
    "power": {"w watt": "1", "kw": "1e3"},
    "voltage": {"v volt": "1", "kv": "1e3"},
    "charge": {"mah": "1e-3", "ah": "1"},
    "pixels": {"mp megapixel": "1"},
    "dose": {"iu": "1"},
    "percent": {"% percent": "1"},
    "celsius": {"°c": "1"},
    "fahrenheit": {"°f": "1"},
    "count": {"pack pk pc piece ct count tablet capsule": "1"},
    "dollars": {"$ usd dollar": "1"},
    "euros": {"€ eur euro": "1"},
    "sterling": {"£ gbp": "1"},
    "yen": {"¥ jpy": "1"},
    "rupees": {"₹ inr": "1"},
}
UNITS = {
    name + plural: Unit(dimension, Decimal(size))
    for dimension, sizes in _SIZES.items()
    for names, size in sizes.items()
    for name in names.split()
    for plural in (("", "s") if len(name) > 2 or name in ("lb", "kg", "hr", "yr", "pc") else ("",))
}
MULTIPLIERS = {"k": 10**3, "thousand": 10**3, "m": 10**6, "million": 10**6, "bn": 10**9, "billion": 10**9}
_ROUNDING = Decimal("0.025")


def are_equal(first: Decimal, first_unit: Unit, second: Decimal, second_unit: Unit) -> bool:
    """A conversion that is not by a power of ten is rounded, as in 12 oz for 340 g, or 1 TB for 1000 GB."""
    is_exact = (first_unit.size / second_unit.size).normalize().as_tuple().digits == (1,)
    first, second = first * first_unit.size, second * second_unit.size
    tolerance = 0 if is_exact else _ROUNDING * max(abs(first), abs(second))
    return first_unit.dimension == second_unit.dimension and abs(first - second) <= tolerance
