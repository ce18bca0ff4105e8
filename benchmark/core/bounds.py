"""Types for settings, with limits wide enough for any real use. A value past one is refused before any work."""

from typing import Annotated

from pydantic import Field

Share = Annotated[float, Field(ge=0, le=1)]
#: A share that must leave something over.
PartShare = Annotated[float, Field(ge=0, lt=1)]
Power = Annotated[float, Field(ge=0.05, le=4)]
#: A temperature, a penalty or a length.
Factor = Annotated[float, Field(ge=1e-6, le=1e4)]
#: The same, where zero switches something off.
Weight = Annotated[float, Field(ge=0, le=1e4)]
Rate = Annotated[float, Field(ge=0, le=100)]
Steps = Annotated[int, Field(ge=0, le=100_000)]
#: Steps that meta-training must remember, to pass gradients back through them.
UnrolledSteps = Annotated[int, Field(ge=0, le=1000)]
Depth = Annotated[int, Field(ge=0, le=16)]
Width = Annotated[int, Field(ge=1, le=4096)]
ExampleCount = Annotated[int, Field(ge=1, le=10_000)]
