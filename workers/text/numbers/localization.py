"""Writes a source's figure for a reader of the target language, without a model."""

from decimal import Decimal

from workers.text.edits import Edit, Edits
from workers.text.numbers.figures import Figure, Number, readings
from workers.text.numbers.numerals import Numerals


def converted(figure: Figure, text: str, target: Numerals) -> str:
    is_measure = bool(figure.signs) and len(figure.numbers) == 1
    edits = [
        Edit(number.start - figure.start, number.end - figure.start, _converted(number, text, target, is_measure))
        for number in figure.numbers
    ]
    return Edits(edits).applied(text[figure.start : figure.end])


def _converted(number: Number, text: str, target: Numerals, is_measure: bool) -> str:
    written, amount = text[number.start : number.end], number.amount
    if written[0].isalpha():
        value = min(number.values)
        return target.scaled(Decimal(value)) if int(value) >= 10**6 and not int(value) % 10**5 else value
    if number.clock:
        return target.clock(*number.clock)
    if amount is None or written[-1] in "kK":  # which is kilometres in "a 10k run"
        return written
    if number.scale > 1:
        return target.scaled(Decimal(amount.value) * number.scale)
    # 3.11 may be a version or a section, so it stays unless the target would misread it.
    is_misread = [each.value for each in readings(written, target)] != [amount.value]
    if is_misread or (is_measure and amount.fraction) or (amount.grouped and not set(written).isdisjoint(".,")):
        return target.in_digits(amount.whole, amount.fraction, amount.grouped)
    return written
