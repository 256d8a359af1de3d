"""How long the samplers run."""

from pydantic import Field

from alzmodels.options import Options


class SamplerOptions(Options):
    chains: int = Field(4, ge=2, le=128)
    """NUTS chains. Each is one task, so on a cluster use more chains and fewer draws."""
    draws: int = Field(400, ge=50, le=20_000)
    """Draws kept from each chain. They are tripled if two runs fail a diagnostic."""
    abc_simulations: int = Field(1000, ge=0, le=1_000_000)
    """Proposals in each generation of ABC-SMC, at least 500; 0 skips ABC."""
