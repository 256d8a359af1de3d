"""The conductance model's state equations and its two integrators, compiled.

Every number is a `lanes.Lanes` value: sixteen parameter sets side by side in vector registers.
Time is in ms and voltage in mV. Population ``4 * source + p`` has the states V, AMPA, GABA and NMDA.
"""
