"""The categories that most rows have."""

from typing import Annotated

from fourfold.grammar.formulas import Boolean
from fourfold.inputs.settings import Option, QuestionSettings
from fourfold.inputs.tables.table import Table


class ModeSettings(QuestionSettings):
    share: Annotated[float, Option("SHARE", "The least share of the rows.")] = 0.7


def mine(table: Table, settings: ModeSettings) -> list[Boolean]:
    return [
        attribute.literal(1 << i)
        for attribute in table.schema
        for i, rows in enumerate(table.frequencies(attribute.name).tolist())
        if rows and rows >= settings.share * table.rows
    ]
