"""The likelihood of each person's visits and its gradient, with everything personal integrated out.

At the first visit a person is at one of a row of *nodes* on the course. From there, their burden is

    mean + offset + speed_load x (speed - 1) + wander_load x wander + error,

where ``wander`` is a Brownian motion read at ``wander_time``. A Kalman filter integrates the three personal
terms, and absorbs bounds and heavy tails by matching moments. The gradient is that filter run backwards,
where ``d_x`` is the derivative in x. Sixteen nodes, a *block*, are computed at once.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from alzmodels.amyloid_calcium.progression.measurement_kernel import Surprise, unweigh, weigh
from alzmodels.compiled.compilation import entry_point, inlined
from alzmodels.compiled.lanes import N_LANES, Lanes
from alzmodels.compiled.singles import add_to, largest, load, load_record, log, records, store, total, zero

LEAST_VARIANCE = 1e-5
_NEGLIGIBLE_CHANCE = 1e-5
"""A block that is less likely than this for a person is left out of the gradient."""


class Rows(NamedTuple):
    """Person ``p`` has the visits ``starts[p]:starts[p + 1]``, and their likelihood counts ``weight`` times.

    People in one ``group`` share their prior over the nodes, and their pace.
    """

    starts: np.ndarray
    group: np.ndarray
    diagnosis: np.ndarray
    weight: np.ndarray
    years: np.ndarray
    signal: np.ndarray
    censored: np.ndarray
    tracer: np.ndarray


class Errors(NamedTuple):
    """In burdens. The usual error's SD is ``floor + slope x mean``. A change of tracer moves the offset."""

    floor: float
    slope: float
    wide_share: float
    wide_variance_ratio: float
    switch_variance: float


class Course(NamedTuple):
    mean: Lanes
    speed_load: Lanes
    wander_load: Lanes
    wander_time: Lanes


class Belief(NamedTuple):
    """Means, and covariances by initials. ``oo`` and ``ww`` lack what tracers and `Course`'s time add."""

    offset: Lanes
    speed: Lanes
    wander: Lanes
    oo: Lanes
    os: Lanes
    ow: Lanes
    ss: Lanes
    sw: Lanes
    ww: Lanes


class _Gain(NamedTuple):
    offset: Lanes
    speed: Lanes
    wander: Lanes


_COURSE, _BELIEF, _SURPRISE = len(Course._fields), len(Belief._fields), len(Surprise._fields)
_FLOOR, _SLOPE, _WIDE_SHARE, _WIDE_RATIO, _SWITCH = range(len(Errors._fields))


@inlined
def _between(a: Course, b: Course, share: float) -> Course:
    return Course(
        a.mean + share * (b.mean - a.mean),
        a.speed_load + share * (b.speed_load - a.speed_load),
        a.wander_load + share * (b.wander_load - a.wander_load),
        a.wander_time + share * (b.wander_time - a.wander_time),
    )


@inlined
def _dot(a: Course, b: Course) -> Lanes:
    loads = a.speed_load * b.speed_load + a.wander_load * b.wander_load
    return a.mean * b.mean + loads + a.wander_time * b.wander_time


@inlined
def _add_course(table: np.ndarray, row: int, block: int, course: Course, share: float) -> None:
    for field in range(_COURSE):
        add_to(table, (row, block, field * N_LANES), share * course[field])


@inlined
def _gain(x: Belief, at: Course, switched: float) -> _Gain:
    """Return the covariance of each personal term with the expected burden."""
    return _Gain(
        x.oo + switched + at.speed_load * x.os + at.wander_load * x.ow,
        x.os + at.speed_load * x.ss + at.wander_load * x.sw,
        x.ow + at.speed_load * x.sw + at.wander_load * (x.ww + at.wander_time),
    )


@inlined
def _observe(
    x: Belief, at: Course, switched: float, burden: float, side: float, errors: Errors
) -> tuple[Lanes, Surprise, Belief]:
    k = _gain(x, at, switched)
    expected = at.mean + x.offset + at.speed_load * x.speed + at.wander_load * x.wander
    variance = max(k.offset + at.speed_load * k.speed + at.wander_load * k.wander, 0.0)
    sd = errors.floor + errors.slope * at.mean
    noise = sd * sd + LEAST_VARIANCE
    wide = variance + errors.wide_variance_ratio * noise
    log_chance, surprise = weigh(burden - expected, variance + noise, wide, errors.wide_share, side)
    score, curvature = surprise.score, surprise.curvature
    o, s, w = k.offset * curvature, k.speed * curvature, k.wander * curvature
    updated = Belief(
        x.offset + k.offset * score,
        x.speed + k.speed * score,
        x.wander + k.wander * score,
        x.oo - o * k.offset,
        x.os - o * k.speed,
        x.ow - o * k.wander,
        x.ss - s * k.speed,
        x.sw - s * k.wander,
        x.ww - w * k.wander,
    )
    return log_chance, surprise, updated


@inlined
def _unobserve(
    d: Belief,
    chance: Lanes,
    x: Belief,
    at: Course,
    surprise: Surprise,
    switches: int,
    side: float,
    errors: Errors,
    d_errors: np.ndarray,
) -> tuple[Belief, Course, Lanes]:
    """Undo `_observe`. Return the derivatives in the earlier belief, the course and the expected burden."""
    k = _gain(x, at, switches * errors.switch_variance)
    o = 2 * d.oo * k.offset + d.os * k.speed + d.ow * k.wander
    s = d.os * k.offset + 2 * d.ss * k.speed + d.sw * k.wander
    w = d.ow * k.offset + d.sw * k.speed + 2 * d.ww * k.wander
    d_score = d.offset * k.offset + d.speed * k.speed + d.wander * k.wander
    d_curvature = -0.5 * (o * k.offset + s * k.speed + w * k.wander)
    d_expected, d_usual, d_wide, d_log_share = unweigh(surprise, side, chance, d_score, d_curvature)
    d_variance, score, curvature = d_usual + d_wide, surprise.score, surprise.curvature
    d_k = _Gain(
        d.offset * score - curvature * o + d_variance,
        d.speed * score - curvature * s + d_variance * at.speed_load,
        d.wander * score - curvature * w + d_variance * at.wander_load,
    )
    sd = errors.floor + errors.slope * at.mean
    d_sd = 2 * sd * (d_usual + errors.wide_variance_ratio * d_wide)
    add_to(d_errors, (0, _FLOOR, 0), d_sd)
    add_to(d_errors, (0, _SLOPE, 0), d_sd * at.mean)
    add_to(d_errors, (0, _WIDE_SHARE, 0), d_log_share - errors.wide_share * chance)
    add_to(d_errors, (0, _WIDE_RATIO, 0), d_wide * (sd * sd + LEAST_VARIANCE))
    add_to(d_errors, (0, _SWITCH, 0), switches * d_k.offset)
    through_speed = d_k.offset * x.os + d_k.speed * x.ss + d_k.wander * x.sw
    through_wander = d_k.offset * x.ow + d_k.speed * x.sw + d_k.wander * (x.ww + at.wander_time)
    d_course = Course(
        d_expected + errors.slope * d_sd,
        d_variance * k.speed + d_expected * x.speed + through_speed,
        d_variance * k.wander + d_expected * x.wander + through_wander,
        at.wander_load * d_k.wander,
    )
    earlier = Belief(
        d.offset + d_expected,
        d.speed + d_expected * at.speed_load,
        d.wander + d_expected * at.wander_load,
        d.oo + d_k.offset,
        d.os + at.speed_load * d_k.offset + d_k.speed,
        d.ow + at.wander_load * d_k.offset + d_k.wander,
        d.ss + at.speed_load * d_k.speed,
        d.sw + at.wander_load * d_k.speed + at.speed_load * d_k.wander,
        d.ww + d_course.wander_time,
    )
    return earlier, d_course, d_expected


@inlined
def _first_belief(moments: np.ndarray, offsets: np.ndarray, group: int, node: int) -> tuple[Lanes, Belief]:
    prior, none = load(moments, (0, group, node)), zero()
    speed = load(moments, (1, group, node)) / prior
    spread = load(moments, (2, group, node)) / prior - speed * speed
    return prior, Belief(none, speed, none, load(offsets, (node,)), none, none, spread, none, none)


@inlined
def _normalise(chances: np.ndarray) -> float:
    """Turn each node's log chance into its share. Return the log of the sum."""
    blocks = chances.shape[1]
    peaks = load(chances, (0, 0, 0))
    for block in range(1, blocks):
        peaks = max(peaks, load(chances, (0, block, 0)))
    peak, sums = largest(peaks), zero()
    for block in range(blocks):
        store(chances, (0, block, 0), math.exp(load(chances, (0, block, 0)) - peak))
        sums += load(chances, (0, block, 0))
    whole = total(sums)
    for block in range(blocks):
        store(chances, (0, block, 0), load(chances, (0, block, 0)) * (1 / whole))
    return peak + math.log(whole)


@entry_point
def run_filter(
    rows: Rows,
    tables: np.ndarray,
    pace: np.ndarray,
    moments: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    scales: np.ndarray,
    errors: Errors,
    with_slopes: bool,
    beliefs_out: np.ndarray,
) -> tuple[Any, ...]:
    """Return each person's log-likelihood, then the weighted sum's gradient in ``tables`` to ``errors``.

    People of no weight are passed over, and their log-likelihood is given as zero.

    Parameters
    ----------
    tables : (rows, blocks, `Course` fields x lanes)
        Each node's course, at equal steps from the first visit.
    pace : (groups,)
        Rows of ``tables`` a year. The gradient is in its log.
    moments : (3, groups, nodes)
        The prior chance of each node, and that times the mean of speed - 1 and of its square.
    weights : (diagnoses, nodes)
        What multiplies that chance. The gradient is in its log.
    offsets : (nodes,)
        The variance of the offset.
    scales : (tracers, 2)
        A burden is the signal less the first, over the second.
    beliefs_out : (people, blocks, (`Belief` fields + 1) x lanes)
        Filled with the last beliefs and the nodes' chances, unless it is empty.
    """
    people, blocks, longest = rows.group.size, tables.shape[1], 0
    for person in range(people):
        longest = max(longest, rows.starts[person + 1] - rows.starts[person])
    beliefs, surprises = records(longest + 1, blocks, _BELIEF), records(longest, blocks, _SURPRISE)
    chances, d_beliefs = records(1, blocks, 1), records(1, blocks, _BELIEF)
    d_tables, d_scales = records(len(tables), blocks, _COURSE), records(len(scales), 2, 1)
    d_errors, d_weights, d_offsets = (
        records(1, len(errors), 1),
        records(len(weights), blocks, 1),
        records(1, blocks, 1),
    )
    d_moments, d_pace, by_person = np.zeros_like(moments), np.zeros(pace.size), np.zeros(people)
    places, burdens, switches = np.empty(longest), np.empty(longest), np.zeros(longest + 1, np.int64)
    likely, last_row, none = np.empty(blocks, np.int64), len(tables) - 1 - 1e-6, zero()

    for person in range(people):
        if rows.weight[person] == 0:
            continue
        first, group, diagnosis = rows.starts[person], rows.group[person], rows.diagnosis[person]
        count = rows.starts[person + 1] - first
        for block in range(blocks):
            prior, belief = _first_belief(moments, offsets, group, block * N_LANES)
            store(beliefs, (0, block, 0), belief)
            store(chances, (0, block, 0), log(prior * load(weights, (diagnosis, block * N_LANES))))
        for j in range(count):
            tracer, side = rows.tracer[first + j], rows.censored[first + j]
            place = rows.years[first + j] * pace[group]
            places[j] = place if place < last_row else last_row
            burdens[j] = (rows.signal[first + j] - scales[tracer, 0]) / scales[tracer, 1]
            switches[j + 1] = switches[j] + (j > 0 and tracer != rows.tracer[first + j - 1])
            row, switched = int(places[j]), switches[j + 1] * errors.switch_variance
            for block in range(blocks):
                before, after = (
                    load_record(tables, (row, block, 0), Course),
                    load_record(tables, (row + 1, block, 0), Course),
                )
                at, belief = (
                    _between(before, after, places[j] - row),
                    load_record(beliefs, (j, block, 0), Belief),
                )
                log_chance, surprise, belief = _observe(belief, at, switched, burdens[j], side, errors)
                add_to(chances, (0, block, 0), log_chance)
                store(surprises, (j, block, 0), surprise)
                store(beliefs, (j + 1, block, 0), belief)
        by_person[person] = _normalise(chances)
        for block in range(blocks if len(beliefs_out) else 0):
            store(beliefs_out, (person, block, 0), load_record(beliefs, (count, block, 0), Belief))
            store(beliefs_out, (person, block, _BELIEF * N_LANES), load(chances, (0, block, 0)))
        if not with_slopes:
            continue

        kept = 0
        for block in range(blocks):
            likely[kept], chance = block, load(chances, (0, block, 0))
            kept += largest(chance) > _NEGLIGIBLE_CHANCE
            store(chances, (0, block, 0), chance * rows.weight[person])
            store(d_beliefs, (0, block, 0), Belief(none, none, none, none, none, none, none, none, none))
        d_log_pace = none
        for j in range(count - 1, -1, -1):
            tracer, side, row = rows.tracer[first + j], rows.censored[first + j], int(places[j])
            share, moving = places[j] - row, places[j] * (places[j] < last_row)
            for number in range(kept):
                block = likely[number]
                before, after = (
                    load_record(tables, (row, block, 0), Course),
                    load_record(tables, (row + 1, block, 0), Course),
                )
                d_belief, d_course, d_expected = _unobserve(
                    load_record(d_beliefs, (0, block, 0), Belief),
                    load(chances, (0, block, 0)),
                    load_record(beliefs, (j, block, 0), Belief),
                    _between(before, after, share),
                    load_record(surprises, (j, block, 0), Surprise),
                    switches[j + 1],
                    side,
                    errors,
                    d_errors,
                )
                store(d_beliefs, (0, block, 0), d_belief)
                _add_course(d_tables, row, block, d_course, 1 - share)
                _add_course(d_tables, row + 1, block, d_course, share)
                d_log_pace += moving * (_dot(d_course, after) - _dot(d_course, before))
                add_to(d_scales, (tracer, 0, 0), d_expected)
                add_to(d_scales, (tracer, 1, 0), d_expected * burdens[j])
        d_pace[group] += total(d_log_pace)
        for number in range(kept):
            block = likely[number]
            node, chance = block * N_LANES, load(chances, (0, block, 0))
            d_belief, speed = (
                load_record(d_beliefs, (0, block, 0), Belief),
                load_record(beliefs, (0, block, 0), Belief),
            )
            per_prior, d_speed = (
                1 / load(moments, (0, group, node)),
                d_belief.speed - 2 * speed.speed * d_belief.ss,
            )
            d_prior = chance - d_speed * speed.speed - d_belief.ss * (speed.ss + speed.speed * speed.speed)
            add_to(d_moments, (0, group, node), d_prior * per_prior)
            add_to(d_moments, (1, group, node), d_speed * per_prior)
            add_to(d_moments, (2, group, node), d_belief.ss * per_prior)
            add_to(d_weights, (diagnosis, block, 0), chance)
            add_to(d_offsets, (0, block, 0), d_belief.oo)

    d_scale, d_error = np.empty(scales.shape), np.empty(len(errors))
    for tracer in range(len(scales)):
        for column in range(2):
            d_scale[tracer, column] = total(load(d_scales, (tracer, column, 0))) / scales[tracer, 1]
    for field in range(len(errors)):
        d_error[field] = total(load(d_errors, (0, field, 0)))
    d_error[_WIDE_SHARE] /= errors.wide_share * (1 - errors.wide_share)
    return by_person, d_tables, d_pace, d_moments, d_weights, d_offsets, d_scale, d_error
