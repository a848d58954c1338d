"""Reads the docstring under each field of a pydantic model, for the reference and for JSON Schemas.

pydantic's `use_attribute_docstrings` does the same as each class is defined, which slows every start.
"""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema


def field_doc(model: type[BaseModel], name: str) -> str:
    """The field's `description`, or else its docstring in the class that declared it last. Empty if it has neither."""
    owner = next(each for each in model.__mro__ if name in inspect.get_annotations(each))
    return model.model_fields[name].description or _docstrings(owner).get(name, "")


class WithFieldDocs(GenerateJsonSchema):
    """Gives each property its field's docstring as a description."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        full, model = super().model_schema(schema), schema["cls"]
        for name, field in model.model_fields.items():
            if (key := field.alias or name) in full.get("properties", ()) and (doc := field_doc(model, name)):
                full["properties"][key] = full["properties"][key] | {"description": doc}
        return full


@cache
def _docstrings(owner: type) -> dict[str, str]:
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for statements in pairwise(definition.body):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
    return found
