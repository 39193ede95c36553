from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot import ToolError
from bot.tools.calculate import calculate


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("0.1+0.2", "0.3"),
        (" (240 - 60)\n* 0.15", "27"),
        ("1 / 3 * 3", "1"),
        ("-7 // 2 + 7 % 4 + 7%4", "2"),
        ("-2 ** 2 + 2 ** -2", "-3.75"),
        ("2 ** 128", str(2**128)),
        ("1e3 + 1.5e-7", "1000.00000015"),
        ("round(2.675, 2)", "2.68"),
        ("round(-2.5)", "-3"),
        ("round(1250, -2)", "1300"),
        ("round(100 / 3, 2)", "33.33"),
        ("max(1, 200) - min(3, abs(-2))", "198"),
        ("sqrt(6.25)", "2.5"),
        ("2 / 3", "0.666666666666666666666666666667 (rounded)"),
        ("sqrt(2)", "1.41421356237309504880168872421 (rounded)"),
        ("round(1000 * (1 + 0.05 / 365) ** (365 * 30), 2)", "4481.23 (rounded)"),
        pytest.param("+".join(["19.99"] * 300), "5997", id="a long sum"),
    ],
)
def test_results_are_exact_or_say_otherwise(expression, result):
    assert calculate(expression) == result


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("9**9**9", "out of range"),
        ("0.1 ** 9 ** 9", "out of range"),
        ("(-1) ** (1e99 + 1)", "out of range"),
        ("1e999999999", "out of range"),
        ("1e-99999999999999999999999", "out of range"),
        pytest.param("9" * 1500, "out of range", id="huge literal"),
        pytest.param("-" * 1999 + "1", "too deeply", id="many signs"),
        pytest.param("(" * 900 + "1" + ")" * 900, "too deeply", id="many parentheses"),
        pytest.param("1+" * 5000 + "1", "characters", id="too long"),
        ("1 / 0", "by zero"),
        ("1 % 0", "by zero"),
        ("0 ** -0.5", "by zero"),
        ("sqrt(-1)", "negative"),
        ("$5 + 1", "currency"),
        ("2^8", r"\*\*"),
        ("200 * 15%", "0.15"),
        ("200 * 15%-3", "0.15"),
        ("15% of 200", "0.15"),
        ("max(1,200)", "thousands"),
        ("1,5", "Use only"),
        ("0x10", "Use only"),
        ("1 # + 2", "Use only"),
        ("round(1, 1e9)", "Use only"),
        ("__import__('os')", "Use only"),
        ("", "malformed"),
    ],
)
def test_refusals_say_what_to_change(expression, advice):
    with pytest.raises(ToolError, match=advice):
        calculate(expression)


MONEY = st.decimals(-(10**9), 10**9, places=2)
TOKENS = ["0", "9", "0.5", "1e999", ".", "+", "-", "*", "**", "/", "%", "(", ")", ", ", "sqrt("]


@settings(derandomize=True, deadline=None)
@given(MONEY, MONEY, MONEY)
def test_money_arithmetic_agrees_with_decimal(a, b, c):
    assert Decimal(calculate(f"{a} * {b} - {c}")) == a * b - c


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(TOKENS), max_size=9).map("".join))
def test_any_input_gets_an_answer_or_a_refusal(expression):
    with suppress(ToolError):
        assert calculate(expression)
