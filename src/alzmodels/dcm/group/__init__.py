"""Group inference over first-level posteriors: parametric empirical Bayes and model averaging."""
