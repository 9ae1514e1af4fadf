"""TensorBoard without TensorFlow, as a user sees it in Chromium."""

import re

import numpy as np
import pytest
from board import chromium, eventually, tensorboard


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def board(run, tensorboard_program, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("samples")
    run("log_samples", logdir)
    with tensorboard(tensorboard_program, logdir) as served:
        eventually(lambda: len(served.get("scalars/tags")) == 6, "all runs")
        served.get("projector/runs")
        yield served


def node(name):
    return f"find('g.node[data-name=\"{name}\"]')[0]"


NODE_NAMES = "find('g.node').map(node => node.dataset.name)"


def test_a_scope_of_the_graph_expands(browser, board):
    browser.open(f"{board.url}/#graphs")
    browser.wait(node("hidden"))
    assert browser.evaluate(NODE_NAMES) == ["x", "hidden", "cost", "pictures"]
    assert "?\N{MULTIPLICATION SIGN}32" in browser.evaluate("find('g.edge').map(edge => edge.textContent)")
    browser.click(f"{node('hidden')}.querySelector('.nodeshape')", "dblclick")
    browser.wait(node("hidden/MatMul"))
    assert {"hidden/weights", "hidden/activation"} <= set(browser.evaluate(NODE_NAMES))


@pytest.mark.parametrize("colouring", ["Compute time", "Memory", "Device"])
def test_a_profile_colours_the_graph(browser, board, colouring):
    fill = f"{node('hidden')}?.querySelector('.nodecolortarget').style.fill"
    browser.open(f"{board.url}/#graphs")
    browser.wait(node("hidden"))
    browser.click("find('paper-item').find(item => item.textContent.includes('step_3'))")
    browser.wait("withText('paper-radio-button', 'Compute time').disabled === false")
    plain = browser.wait(fill)
    browser.click(f"withText('paper-radio-button', '{colouring}')")
    browser.wait(f"({fill} ?? '{plain}') !== '{plain}'")
    assert browser.evaluate("find('g.node.faded').map(node => node.dataset.name)") == []


def test_a_scopes_time_is_the_sum_of_its_nodes(browser, board):
    browser.open(f"{board.url}/#graphs")
    browser.click("find('paper-item').find(item => item.textContent.includes('step_4'))")
    stats = "find('tf-graph-info')[0]?.graphHierarchy?.node('hidden').stats"
    # The weights and their read count a microsecond each.
    assert browser.wait(f"{stats}?.getTotalMicros()") == 3002


@pytest.fixture(scope="module")
def blocks(run, tensorboard_program, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("blocks")
    run("board_driver", logdir)
    with tensorboard(tensorboard_program, logdir) as served:
        eventually(lambda: "layers" in served.get("graphs/info")["train"]["tags"], "the layers")
        yield served


def test_equal_blocks_have_one_colour_and_their_own_names(browser, blocks):
    browser.open(f"{blocks.url}/#graphs")
    browser.click(f"{node('model')}?.querySelector('.nodeshape')", "dblclick")
    fills = [
        browser.wait(f"{node('model/' + name)}?.querySelector('.nodecolortarget').style.fill")
        for name in ("first", "second", "third", "dense")
    ]
    assert fills[0] == fills[1] == fills[2] != fills[3]
    assert fills[0] != browser.evaluate(f"{node('train')}.querySelector('.nodecolortarget').style.fill")
    assert [name for name in browser.evaluate(NODE_NAMES) if "lambda" in name] == []


def test_the_conceptual_graph_has_the_layers_and_their_residual_sums(blocks):
    text = blocks.raw("graphs/graph", run="train", tag="layers", conceptual="true").decode()
    inputs = {
        re.search(r'name: "(.*)"', part)[1]: re.findall(r'input: "(.*)"', part)
        for part in text.split("node {")[1:]
    }
    assert inputs["first/body/relu"] == ["first/body/dense"]
    assert sorted(inputs["second/add"]) == ["first/add", "second/body/dense_1"]
    assert inputs["dense"] == ["third/add"]
    assert len(inputs) == 1 + 3 * 4 + 1


def test_the_projector_shows_other_points_for_an_earlier_epoch(browser, board):
    points = "find('vz-projector')[0]?.dataSet?.points"
    browser.open(f"{board.url}/#projector")
    for epoch in (10, 2):
        browser.click(f"find('paper-item').find(item => item.textContent.includes('step_{epoch:08}'))")
        # The last coordinate is the epoch.
        browser.wait(f"{points}[1].vector[3] === {epoch} && {points}[1].metadata.label === '(blank)'")
        heights = browser.evaluate(f"{points}.map(point => point.vector[1])")
        np.testing.assert_allclose(heights, np.sin(0.05 * epoch * np.arange(60)), atol=1e-5)
    assert browser.evaluate(f"{points}[59].metadata.label") == "pöint 59"
    assert browser.wait("find('vz-projector')[0].dataSet.spriteAndMetadataInfo.spriteImage?.width") == 48


def drawn(card, shape):
    """Whether a card of this kind has a shape with coordinates."""
    shapes = f"shown('{card}').flatMap(card => find('{shape}', card.shadowRoot))"
    return f"{shapes}.some(shape => /[0-9]/.test(shape.getAttribute('d')))"


FILLED = {
    "scalars&tagFilter=attempt": drawn("tf-scalar-card", "path.line"),
    "histograms": drawn("tf-histogram-loader", "path.outline"),
    "distributions": drawn("tf-distribution-loader", "path.area"),
    "pr_curves": drawn("tf-pr-curve-card", "path.line"),
    "images": "shown('img').filter(image => image.naturalWidth === 8).length === 2",
    "text": "withText('pre', '*not bold* <b>x</b>') !== undefined && texts('strong').includes('bold')",
    "hparams": "['sgd', 'adam', '0.12500', '0.50000'].every(cell => texts('div').includes(cell))",
}


@pytest.mark.parametrize("dashboard", FILLED)
def test_each_other_dashboard_is_filled(browser, board, dashboard):
    browser.open(f"{board.url}/#{dashboard}")
    assert browser.wait(FILLED[dashboard]) is True
