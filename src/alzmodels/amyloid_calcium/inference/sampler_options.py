"""How long the samplers run."""

from pydantic import Field, field_validator

from alzmodels.options import Options


class SamplerOptions(Options):
    """How long the samplers run.

    Examples
    --------
    >>> SamplerOptions(chains=16, draws=150).nuts
    False
    """

    chains: int = Field(4, ge=2, le=128)
    """Markov chains. Each is one task, so on a cluster use more chains and fewer draws."""
    draws: int = Field(300, ge=50, le=20_000)
    """Draws kept from each chain. More are taken while a diagnostic fails."""
    rounds: int = Field(7, ge=1, le=20)
    """The most rounds of sampling, while a diagnostic fails. Use 1 with few draws for a quick look."""
    nuts: bool = False
    """Sample the PyMC model by NUTS (nutpie). The posterior is the same, and takes longer."""
    abc_simulations: int = Field(1000, ge=0, le=1_000_000)
    """Proposals in each generation of ABC-SMC, at least 500; 0 skips ABC."""
    abc_screening: bool = True
    """Whether the ODE vets ABC's proposals before the SDE is run. The posterior is the same either way."""

    @field_validator("abc_simulations")
    @classmethod
    def _enough_to_regress(cls, count: int) -> int:
        if 0 < count < 500:
            raise ValueError("use at least 500, or 0 to skip ABC")
        return count
