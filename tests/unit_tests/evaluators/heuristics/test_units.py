import pytest

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("5 km", "5 miles"),
        ("$5", "€5"),
        ("It costs $5 million.", "5 million euros"),
        ("USD 5", "5 GBP"),
        ("US$5", "C$5"),
        ("$5", "5 cents"),
        ("5kg", "5 lbs"),
        ("5 m", "5 cm"),
        ("5 m", "5 miles"),
        ("100°C", "100 degrees Fahrenheit"),
        ("100 °C", "100 °F"),
        ("60 km/h", "60 mph"),
        ("$18 an hour", "$18 per day"),
        ("12 cm²", "12 cm"),
        ("5 mW", "5 MW"),
        ("5 US dollars", "€5"),
        ("5 Canadian dollars", "5 U.S. dollars"),
        ("5 metric tons", "5 kg"),
        ("5 business days", "5 weeks"),
        ("5 more hours", "5 minutes"),
        ("5 nautical miles", "5 km"),
        ("5 nautical miles", "5 miles"),
        ("5 kilowatt-hours", "5 kW"),
        ("60 km/h", "60 km"),
        ("60 mph", "60 miles"),
        ("60 miles an hour", "60 miles"),
        ("5 metres a second", "5 m"),
        ("5 V", "5 A"),
        ("5 basis points", "5%"),
        ("5 ppm", "5 ppb"),
        ("5 GB", "5 GiB"),
        ("the 5th day", "the 5th week"),
        ("5 MB", "5 Mb"),
        ("5 Mbps", "5 MB/s"),
        ("25 cm2", "25 cm"),
        ("50%", "$50"),
        ("5-10 days", "5-10 weeks"),
        ("at least 5 hours", "at least 5 minutes"),
        (r"\boxed{5 \text{ km}}", "5 miles"),
        (r"It is $\boxed{5}$ km.", r"\boxed{5} \text{ miles}"),
        (r"It is $\frac{1}{2}$ km", "0.5 miles"),
        (r"\boxed{2\sqrt{3} \text{ cm}}", r"2\sqrt{3} \text{ m}"),
    ],
)
def test_different_units_never_match(one, other):
    assert score(ce.NumericEvaluator(), one, other) is False
    assert score(ce.NumericEvaluator(), other, one) is False


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("5 km", "5 Kilometres"),
        ("5 km", "5"),
        ("12 cm²", "12"),
        ("100 °C", "100"),
        ("$5", "5 dollars"),
        ("$5", "USD 5"),
        ("£5", "5 pounds"),
        ("5 lb", "5 pounds"),
        ("$18/h", "$18"),
        ("US$5", "5"),
        ("US$5", "$5"),
        ("It costs HK$1,200.", "1200"),
        ("C$5", "5 Canadian dollars"),
        ("5 kWh", "5 kilowatt-hours"),
        ("5 kilowatt hours", "5 kWh"),
        ("25 sq. cm", "25 cm2"),
        ("25 m2", "25"),
        ("5 m", "5 min"),
        ("The answer is 50¢", "50"),
        ("5 business days", "5 days"),
        ("She earned 5 last week", "$5"),
        ("30 miles per day", "30 miles"),
        ("60 km in an hour", "60 km"),
        ("60 km in an hour", "60 km/h"),
        ("60 km/h", "60"),
        ("60 miles an hour", "60 mph"),
        ("5 A", "5 amps"),
        ("It is 5 Gy", "5 Gy"),
        ("5 Gy", "5"),
        ("5 PM", "5 P.M."),
        ("5 mb", "5 MB"),
        ("5 Mbps", "5 Mb/s"),
        ("60 mph", "60 miles per hour"),
        ("12 cm^2", "12 square centimeters"),
        ("90°", "90 degrees F"),
        ("5 apples", "5 fruits"),
        ("It is 5 in total", "5 cm"),
        (r"It is $5 \text{ km}$", "5 km"),
        (r"\boxed{5} km", "5 kilometers"),
    ],
)
def test_the_same_unit_or_none_matches(one, other):
    assert score(ce.NumericEvaluator(), one, other) is True
    assert score(ce.NumericEvaluator(), other, one) is True


@pytest.mark.parametrize(("one", "other"), [("5 Gy", "5 Sv"), ("5 kN", "5 N"), ("5 dB", "5 W")])
def test_an_unknown_symbol_against_another_unit_is_unscored(one, other):
    assert score(ce.NumericEvaluator(), one, other) == "unsupported_content"
    assert score(ce.NumericEvaluator(), other, one) == "unsupported_content"


def test_the_reasoning_names_the_units_as_the_cause():
    result = ce.NumericEvaluator().invoke({"prediction": "5 km", "reference": "5 miles"})
    assert result["reasoning"] == (
        "Found '5', expected '5'. Their units differ: found 'km', expected 'miles'."
    )


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("5 mg/kg", "5 mg"),
        ("5 mg", "5 mg per kg"),
        ("5 mg/dL", "5 mg/L"),
        ("$2 a pound", "$2"),
        ("$5 per person", "$5"),
    ],
)
def test_a_denominator_that_is_no_time_cannot_be_left_out(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) == "unsupported_content"


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("5 mg/kg", "5"),
        ("5 mg/kg/day", "5 milligrams per kilogram"),
        ("$80 per night", "$80"),
        ("$50/mo", "$50"),
        ("It is $5 per person.", "$5/person"),
    ],
)
def test_a_rate_matches_its_own_denominator_or_a_bare_number(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) is True
