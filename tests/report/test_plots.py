import io

import numpy as np
import pytest
from matplotlib.figure import Figure

from shiftcert import InputError
from shiftcert.report import plot_balance, plot_groups, plot_price, plot_risk, plot_weights

PLOTS = [plot_risk, plot_price, plot_groups, plot_balance, plot_weights]


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label() == label)
    return found.get_xydata()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("plot", PLOTS)
def test_a_plot_draws_awkward_names_on_the_given_axes_without_warnings(case, plot):
    ax = Figure().add_subplot()
    assert plot(case("awkward"), ax) is ax
    ax.figure.savefig(io.BytesIO(), format="png")


@pytest.mark.parametrize("name", ["flags", "sets", "intervals", "selective", "huge grid"])
def test_the_risk_plot_shows_the_certificates_own_figures_around_the_answer(case, name):
    cert = case(name)
    ax, risk = plot_risk(cert), cert.risks[0]
    x, y = line(ax, "Estimate").T
    at = np.searchsorted(cert.candidates, x)
    assert y.tolist() == [risk.estimates[each] for each in at]
    assert {risk.bounds[each] for each in at} <= set(ax.collections[0].get_paths()[0].vertices[:, 1])
    assert line(ax, "Certified")[0, 0] == cert.threshold
    assert line(ax, f"Level {risk.level:g}")[0, 1] == risk.level
    assert x[0] < cert.threshold < x[-1]
    assert y.min() < risk.level < y.max() < 3 * risk.level
    assert len(x) < 500
    if cert.shift:
        assert x[0] < line(ax, "Ignoring the shift")[0, 0] == cert.candidates[cert.shift.naive] < x[-1]


def test_a_conflict_shows_where_each_level_is_met(case):
    cert = case("conflict")
    axes = [plot_risk(cert, risk=name) for name in ("fpr", "recall")]
    for ax, risk in zip(axes, cert.risks, strict=True):
        x, y = line(ax, "Estimate").T
        assert y.min() < risk.level < y.max()
        assert y[x == line(ax, "Closest")[0, 0]] == risk.estimate
    assert "Lower bound" in axes[1].get_legend_handles_labels()[1]


def test_a_level_out_of_reach_shows_the_curve_without_its_flat_tail(case):
    x = line(plot_risk(case("too high")), "Estimate")[:, 0]
    assert x[0] < 0.01 < 0.99 < x[-1] < 2 < case("too high").candidates[-1]


def test_the_tightest_group_comes_first(case):
    cert = case("groups")
    risks = sorted(cert.risks, key=lambda risk: -risk.bound)
    ax = plot_groups(cert)
    assert [label.get_text() for label in ax.get_yticklabels()] == [risk.group for risk in risks]
    assert line(ax, "Upper bound")[:, 0].tolist() == [risk.bound for risk in risks]
    assert plot_risk(cert).get_ylabel() == risks[0].label
    assert plot_risk(cert, risk=risks[-1].label).get_ylabel() == risks[-1].label


def test_infinite_candidates_among_few_are_named(case):
    names = [label.get_text() for label in plot_risk(case("infinite")).get_xticklabels()]
    assert names == ["-inf", "0.3", "0.8", "inf"]


def test_price_balance_and_weights_show_the_certificates_own_figures(case):
    cert = case("flags")
    x, y = line(plot_price(cert), "Estimated recall").T
    assert y[x == cert.threshold] == cert.prices[1].values[cert.chosen[0][1]]
    ax = plot_balance(cert)
    assert line(ax, "Unweighted")[:, 0].tolist() == [each.before for each in cert.shift.balance]
    assert line(ax, "Weighted")[:, 0].tolist() == [each.after for each in cert.shift.balance]
    assert sum(bar.get_y() + bar.get_height() for bar in plot_weights(cert).patches) == 3000


@pytest.mark.parametrize("plot", PLOTS[2:])
def test_nothing_to_plot_is_an_input_error(case, plot):
    with pytest.raises(InputError, match="This certificate has no"):
        plot(case("no target"))


def test_an_unknown_risk_is_answered_with_the_known_ones(case):
    with pytest.raises(InputError, match=r"'fnr'.*fpr, recall, precision"):
        plot_risk(case("several"), risk="fnr")


def test_a_triage_rule_is_drawn_along_its_review_rate(case):
    cert = case("triage")
    review, approve, _ = (price.values[cert.chosen[0][1]] for price in cert.prices)
    for risk in cert.risks[:2]:
        ax = plot_risk(cert, risk=risk)
        x, y = line(ax, "Estimate").T
        assert (ax.get_xlabel(), line(ax, "Certified")[0, 0]) == ("review rate", review)
        assert x.min() < review < x.max()
        assert risk.estimate in y[x == review]
    assert [review, approve] in line(plot_price(cert), "Approve rate").tolist()
