from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_llm.readers.sheets.dates import days_of
from jupyter_llm.readers.sheets.number_formats import format_code, format_number, format_text

ACCOUNTING = r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)'
SCALED = '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0'


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (1234567890123456, "General", "1234567890123456"),
        (0.15, "0%", "15%"),
        (0.15, r"0.00\%", "0.15%"),
        (2134, "00000", "02134"),
        (123456789, "000-00-0000", "123-45-6789"),
        (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
        (2.675, "0.00", "2.68"),
        (-0.001, "0.00", "0.00"),
        (0.5, "#.0#", ".5"),
        (-1234.5, '"€"#,##0.00', "-€1,234.50"),
        (1234.5, "#,##0.00 [$€-407]", "1,234.50 €"),
        (-1234.5, ACCOUNTING, "$(1,234.50)"),
        (0, ACCOUNTING, "$-"),
        (-5, "0;[Red]0", "-5"),
        (2_500_000, SCALED, "2.5M"),
        (-5, SCALED, "-5"),
        (-3, 'General" kg"', "-3 kg"),
        (19.5, "#,##0.00 USD", "19.50 USD"),
        (12345, "0.00E+00", "1.23E+04"),
        (0.00999999, "0.00E+00", "1.00E-02"),
        (12345, "##0.0E+0", "12.3E+3"),
        (1.75, "# ?/?", "1 3/4"),
        (0.5, "# ?/8", "4/8"),
        (2, "# ?/?", "2"),
        (45352, "mmm yyyy", "Mar 2024"),
        (45352.75, "dddd, d mmmm yy h:mm AM/PM", "Friday, 1 March 24 6:00 PM"),
        (45352.9999999, "dd/mm/yyyy", "01/03/2024"),
        (45352, "YYYY-MM-DD HH:MM:SS", "2024-03-01"),
        (1, "yyyy-mm-dd", "1900-01-01"),
        (1.5625, "[h]:mm", "37:30"),
        (61.25 / 86400, "mm:ss.00", "01:01.25"),
        (-1, "yyyy-mm-dd", "-1"),
        (5, ";;;", ""),
    ],
)
def test_a_number_is_shown_as_its_format_says(value, code, shown):
    assert format_number(value, code) == shown


def test_text_takes_only_its_own_section():
    assert [format_text("A-1", code) for code in ("0.00", '"Lot "@', ACCOUNTING, ";;;")] == [
        "A-1",
        "Lot A-1",
        "A-1",
        "",
    ]


def test_the_date_that_follows_the_readers_country_is_iso():
    assert format_number(45352, format_code(14, "m/d/yy")) == "2024-03-01"


@given(st.integers(-(10**14), 10**14))
def test_cents_are_written_as_python_writes_them(cents):
    assert format_number(cents / 100, "#,##0.00") == f"{cents / 100:,.2f}"


@given(st.integers(0, 5 * 10**9), st.booleans())
def test_a_moment_is_written_as_python_writes_it(seconds, is_from_1904):
    moment = datetime(1905, 1, 1) + timedelta(seconds=seconds)
    shown = format_number(days_of(moment, is_from_1904), "dd.mm.yyyy hh:mm:ss", is_from_1904)
    assert shown == f"{moment:%d.%m.%Y %H:%M:%S}"


@given(
    st.floats(), st.lists(st.sampled_from([*'0#?.,%/ ;"\\_*@ydmhs[]$-8²', "E+", "[h]", "[<5]", "General"])).map("".join)
)
def test_any_format_gives_text(value, code):
    assert isinstance(format_number(value, code), str)
