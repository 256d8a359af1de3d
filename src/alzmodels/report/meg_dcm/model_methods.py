"""The text of a methods section, with this run's network and settings."""

from alzmodels.dcm.circuit import RELAY_GAINS
from alzmodels.dcm.group.inference import N_SHUFFLES
from alzmodels.dcm.group.questions import DECISIVE_PROBABILITY
from alzmodels.dcm.group.self_check import RELIABLE
from alzmodels.dcm.group.targets import EFFECT_SDS
from alzmodels.dcm.joint.circuit import CAPACITANCE_WIDENING
from alzmodels.dcm.joint.study import N_CIRCUITS
from alzmodels.report.meg_dcm.model_words import connection_words, parameter_words, source_with_abbreviation
from alzmodels.report.numbers import listed
from alzmodels.studies.meg_dcm.study import Study


def fit_methods(study: Study) -> list[str]:
    options = study.network.options
    network = options.graph
    sources = "; ".join(
        f"{source_with_abbreviation(name)} {x:g}, {y:g}, {z:g}" for name, (x, y, z) in network.sources.items()
    )
    dipoles = ("free to move (prior SD 2 mm)" if options.moves_dipoles else "at fixed positions") + (
        ", with mirror-image moments" if options.mirrors_dipoles else ", with free moments"
    )
    model = [
        "The responses were fitted with a dynamic causal model: a conductance-based canonical microcircuit "
        "of four populations with AMPA, GABA-A and NMDA receptors, and a parameter that scales the "
        "voltage-dependent blockade of the NMDA channel (Lanskey et al., 2025).",
        f"The sources (MNI mm: {sources}) were current dipoles {dipoles}.",
        connection_words(network),
    ]
    if options.relays_departures and (network.connected.sum() > network.connected.trace()):
        model.append(
            "Connections between sources carried the departure from the resting rate, at "
            f"{RELAY_GAINS['forward']:g} (forward) and {RELAY_GAINS['backward']:g} (backward) times their "
            "published strength."
        )
    if options.design is not None:
        rows = "; ".join(", ".join(f"{value:g}" for value in row) for row in options.design)
        model.append(f"The conditions' effects were graded by the rows ({rows}).")
    if options.priors:
        changed = listed([parameter_words(name) for name in options.priors])
        model.append(f"The priors on {changed} were changed from the published ones.")
    if (comparison := study.network.comparison) is not None:
        use = (
            "The best was used" if study.settings.network == "auto" else "The one above was fixed beforehand"
        )
        model.append(
            f"The networks {listed(comparison['network'].tolist())} were compared by their free energy on "
            f"the pooled response, on the same modes and blind to the covariates. {use}."
        )
    return [" ".join(model), _recipe(study)]


def _recipe(study: Study) -> str:
    options = study.network.options
    window = f"Responses up to {options.window_ms:g} ms were fitted by variational Laplace."
    if options.method == "paper":
        return (
            "As in SPM12, each recording was fitted alone. Trials started at -50 mV and were integrated "
            "with one linearisation and first-order delays. The data, but not the prediction, were "
            "Hann-tapered; the noise was AR(1) with a coefficient of 0.5, and its log precision had the "
            f"prior N(6, 1/128). {window}"
        )
    is_filtered = any(one.data.sampling.filter_weights for one in study.modes if one.data)
    pooling = "Each recording was fitted alone, from several starts."
    if study.circuits:
        pooling = (
            "One circuit was first fitted to the study's pooled response, blind to the covariates, with "
            f"the prior SD of the capacitances {CAPACITANCE_WIDENING:g} times the published one. Each "
            "person's mean response, and each recording, was then fitted with the priors centred on that "
            f"circuit. Another {N_CIRCUITS - 1} circuits, fitted with the people reweighted and the prior's "
            "mean perturbed at random, stood for the doubt about it."
        )
    return (
        "The delay differential equations were solved from each condition's resting state. "
        + "The prediction was passed through the filters that each recording had been through. " * is_filtered
        + "Data and prediction were projected on the lead field's strongest modes, low-passed at "
        f"{options.lowpass_hz:g} Hz (lower where the data were already filtered below that) and decimated "
        f"alike. The noise's correlation over time and modes was estimated from the residuals. {window} "
        f"{pooling}"
    )


def group_methods(study: Study) -> str:
    if study.settings.method == "paper":
        return (
            "As in Lanskey et al., group effects were estimated by one pass of SPM12's parametric empirical "
            "Bayes (Friston et al., 2016), with each recording treated as independent. Unless models were "
            "given, a group model was fitted to each set of parameters and their free energies compared, and "
            "effects were averaged over an automatic search. Model averages are the exact moments of the "
            "mixture that SPM12 samples."
        )
    data = (
        "SPM's posteriors were divided by their priors to give linear observations of the parameters."
        if study.saved
        else "Each person's response was linearised in the parameters under every circuit."
    )
    return (
        f"{data} Contrasts among a person's sessions, and people's means, entered a linear mixed model with "
        "random effects of session and of person on every parameter, whose variances were estimated "
        "without the design. Each kind of parameter was a model of where the tested covariate acts, with a "
        f"prior SD of {EFFECT_SDS[0]:g} to {EFFECT_SDS[-1]:g} first-level prior SDs (equally likely, in "
        "doublings) over a two-valued covariate's range or two SDs of any other. The candidates shared half "
        "of the prior probability of a change. Whether anything "
        f"changed was tested by comparing the Bayes factor of any change with that of {N_SHUFFLES:,} "
        "shuffles, which reversed contrasts within people and exchanged people's means. A target was named "
        f"at a posterior probability of {DECISIVE_PROBABILITY} or more, and only if at least {RELIABLE:.0%} "
        "of its namings were right when effects were planted in these recordings with the design shuffled. "
        "Each kind's effect was estimated supposing that it changes. Its 95% interval uses Student's t on "
        "the number of people, includes the circuits' disagreement about size and shape, and was extended to "
        f"zero unless that kind changed with a probability of {DECISIVE_PROBABILITY} or more."
    )
