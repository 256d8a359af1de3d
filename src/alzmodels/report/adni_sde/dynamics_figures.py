"""Figures of the equations alone."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alzmodels.amyloid_calcium.bifurcation import branch, separatrix
from alzmodels.amyloid_calcium.rates import HEALTHY_INFLUX, SWITCH_NM
from alzmodels.amyloid_calcium.sde.equations import eigenvalues
from alzmodels.options import StudyOptions
from alzmodels.report.document import Picture
from alzmodels.report.drawing import BLUE, GREEN, GREY, PALETTE, SKY, VERMILION, finish, house_style
from alzmodels.studies.adni_sde.dynamics import HIGH_STARTS_NM, Dynamics

_SPECIES = ("Amyloid (nM)", "Calcium (nM)")
_TIME = "Time (model years)"


@house_style()
def dynamics_figures(dynamics: Dynamics, settings: StudyOptions) -> list[Picture]:
    return [_switch(dynamics, settings), _noise(dynamics, settings)]


def _switch(dynamics: Dynamics, settings: StudyOptions) -> Picture:
    figure, ensemble = Figure(figsize=(9, 5.2)), dynamics.step_ensemble
    axes = figure.subplots(2, 3)
    low, high = ensemble.quantile(0.05), ensemble.quantile(0.95)
    for species, (step, start) in enumerate(axes[:, [0, 2]]):
        step.fill_between(
            ensemble.years,
            low[species],
            high[species],
            color=SKY,
            alpha=0.35,
            lw=0,
            label="with noise, 90% of paths",
        )
        step.plot(dynamics.years, dynamics.stepped[species], color=BLUE, label="no noise, from health")
        step.plot(
            dynamics.years, dynamics.from_zero[species], "--", color=VERMILION, label="no noise, from zero"
        )
        step.set(xlabel=_TIME, ylabel=_SPECIES[species])
        for path, level, style in zip(
            dynamics.high_paths[species], HIGH_STARTS_NM, ("-", "--", ":"), strict=True
        ):
            start.plot(dynamics.high_years, path * (1, 1e-9)[species], style, label=f"{level:g} nM")
        start.set(xlabel=_TIME, ylabel=(_SPECIES[0], "Calcium (mol/L)")[species], ylim=(0, None))
    axes[0, 0].set_title(f"V2 steps from {HEALTHY_INFLUX:g} to {dynamics.rates.V2:g}")
    axes[0, 2].set_title("From the paper's CSF levels")
    axes[0, 0].legend(loc="upper left")
    axes[0, 0].set_ylim(0, 1.45 * high[0].max())
    axes[0, 2].legend(loc="lower left", ncols=3, columnspacing=0.8, handlelength=1.5)
    _bifurcation(axes[0, 1], dynamics)
    _basins(axes[1, 1], dynamics)
    caption = (
        "The switch (the paper's Figs. 2, 4 and 6b). Left: the response to a step in calcium entry. "
        "Middle: fixed points against calcium entry, and amyloid against calcium with the border between "
        "the two basins. Right: paths from the starting levels that the paper takes from CSF, with calcium "
        "in mol/L."
    )
    return finish(figure, "switch", caption, settings)


def _bifurcation(axis: Axes, dynamics: Dynamics) -> None:
    rates = dynamics.rates
    share = 1 / (1 + np.exp(-np.linspace(-9, 12, 4000)))
    amyloid = (rates.V1 + rates.Va * share) / rates.k1
    influx, calcium = branch(amyloid, rates, "V2")
    stable = eigenvalues((amyloid, calcium), rates)[1] < 0
    axis.plot(np.where(stable, influx, np.nan), amyloid, color=BLUE, label="stable")
    axis.plot(np.where(stable, np.nan, influx), amyloid, "--", color=VERMILION, label="saddle")
    folds = dynamics.folds.query("parameter == 'V2'")
    axis.plot(folds["value"], folds["amyloid"], "o", color="black", ms=4, label="fold")
    axis.set(xlabel="Calcium entry V2 (nM a year)", ylabel=_SPECIES[0], title="Bifurcation diagram")
    axis.set(xlim=(0, 1.5 * max(rates.V2, HEALTHY_INFLUX)), ylim=(0, None))
    axis.legend(loc="center right")


def _basins(axis: Axes, dynamics: Dynamics) -> None:
    border = separatrix(dynamics.rates.changed(V2=HEALTHY_INFLUX))
    points = dynamics.fixed_points.query("V2 == @HEALTHY_INFLUX")
    if border.size:
        axis.fill_betweenx(border[1], 0, border[0], color=GREEN, alpha=0.2, lw=0, label="healthy basin")
    axis.plot(*dynamics.stepped, color=BLUE, label="path after the step")
    axis.scatter(
        points["amyloid"],
        points["calcium"],
        20,
        np.where(points["stable"], "black", "white"),
        edgecolors="black",
        zorder=3,
    )
    axis.set(xlabel=_SPECIES[0], ylabel=_SPECIES[1], yscale="log", title=f"Basins at V2 = {HEALTHY_INFLUX:g}")
    axis.set(xlim=(0, None), ylim=(points["calcium"].min() / 5, 3 * dynamics.fixed_points["calcium"].max()))
    axis.minorticks_off()
    axis.yaxis.set_major_formatter("{x:g}")
    axis.legend(loc="lower right")


def _noise(dynamics: Dynamics, settings: StudyOptions) -> Picture:
    figure = Figure(figsize=(9, 5.2))
    (paths, *densities), (waits, *sweeps) = figure.subplots(2, 3)
    for path, colour in zip(dynamics.noise_paths, PALETTE, strict=False):
        paths.plot(dynamics.noise_years, path, color=colour, lw=0.6)
    paths.axhline(SWITCH_NM, color=GREY, ls=":")
    paths.set(xlabel=_TIME, ylabel=_SPECIES[0], title=f"Noise alone, at V2 = {HEALTHY_INFLUX:g}")
    for species, axis in enumerate(densities):
        edges, counts = dynamics.stationary.edges[species], dynamics.stationary.counts[species].sum(axis=0)
        axis.stairs(counts / counts.sum() / np.diff(edges), edges, fill=True, color=SKY, label="simulated")
        axis.plot(*dynamics.law.marginal(species), color=VERMILION, label="by theory")
        mean, sd, _ = dynamics.law.moments(species)
        axis.set(
            xlabel=_SPECIES[species], ylabel="Density (per nM)", xlim=(max(mean - 4 * sd, 0), mean + 5 * sd)
        )
        axis.set_title(f"Stationary law at V2 = {dynamics.rates.V2:g}")
    densities[1].legend()
    times = dynamics.step_ensemble.years
    waits.plot(
        times, np.mean(dynamics.step_ensemble.passage_years[:, None] <= times, axis=0), label="with noise"
    )
    waits.axvline(np.nan_to_num(dynamics.switch_years, nan=-1), color=VERMILION, ls="--", label="no noise")
    waits.set(
        xlabel=_TIME,
        ylabel="Share switched",
        title="First passage after the step",
        xlim=(0, times[-1]),
        ylim=(0, 1),
    )
    waits.legend(loc="lower right")
    by_influx = list(dynamics.sweep.groupby("V2"))
    for axis, (influx, cells) in zip(sweeps, (by_influx[0], by_influx[-1]), strict=True):
        low, modes = (
            cells.pivot(index="sigma2", columns="s1", values=name) for name in ("chance_low", "modes")
        )
        image = axis.imshow(low, origin="lower", vmin=0, vmax=1, aspect="auto")
        for (row, column), count in np.ndenumerate(modes):
            axis.text(
                column,
                row,
                f"{count:.0f}",
                ha="center",
                va="center",
                color="white" if low.iat[row, column] < 0.55 else "black",
            )
        axis.set_xticks(range(low.shape[1]), [f"{x:g}" for x in low.columns])
        axis.set_yticks(range(low.shape[0]), [f"{x:g}" for x in low.index])
        axis.set(
            xlabel="Amyloid noise",
            ylabel="Calcium noise",
            title=f"Number of modes at V2 = {influx:g}",
        )
    figure.colorbar(image, ax=sweeps[-1], label="Long-run chance below 3.5 nM")
    caption = (
        "Noise (the paper's Figs. 3 and 6a). Top: four paths that only noise can switch, and the long-run "
        "distributions against theory. Bottom: the time to switch, and the sweep over both noise strengths "
        "(per root year). The digits count the peaks of the amyloid density, down to a ten-billionth of the "
        "highest."
    )
    return finish(figure, "noise", caption, settings)
