"""Prints docs/images/speed.svg, drawn from the table of today's architectures in docs/performance.md."""

import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"
COLOURS = {"gradweave": "#d9480f", "ONNX Runtime": "#1c4e80", "PyTorch": "#5b9bd5", "TensorFlow": "#a5b1bd"}
PANELS = {
    "Inference on one input": {
        "ResNet-50": "resnet50_infer1",
        "MobileNetV2": "mobilenet_infer1",
        "U-Net": "unet_infer1",
        "BERT": "bert_infer1",
        "LSTM": "lstm_infer1",
    },
    "Training": {
        "ResNet-50": "resnet50_train",
        "MobileNetV2": "mobilenet_train",
        "U-Net": "unet_train",
        "GPT": "gpt_train",
        "LSTM": "lstm_train",
    },
}
GROUP, BAR, GAP, BASE, TALLEST = 84, 16, 30, 210, 130


def milliseconds() -> dict[str, dict[str, float]]:
    """By workload and runner."""
    section = PAGE.read_text().partition("### Today's architectures")[2]
    head, _, *rows = (re.split(r" *\| *", line)[1:-3] for line in section.split("\n\n")[2].splitlines())
    return {
        name: {runner: float(cell) for runner, cell in zip(head[1:], cells, strict=True) if cell}
        for name, *cells in rows
    }


def text(x: float, y: float, words: str, style: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:g}" y="{y:.1f}" width="{width:g}" height="{height:.1f}" fill="{colour}"/>'


def bars(middle: float, times: dict[str, float]) -> list[str]:
    runners = [runner for runner in COLOURS if runner in times]
    heights = [TALLEST * min(times.values()) / times[runner] for runner in runners]
    left = middle - BAR * len(runners) / 2
    return [
        box(left + BAR * place, BASE - height, BAR - 2, height, COLOURS[runner])
        for place, (runner, height) in enumerate(zip(runners, heights, strict=True))
    ]


def main() -> None:
    times, shapes, x = milliseconds(), [], GAP
    for place, (runner, colour) in enumerate(COLOURS.items()):
        shapes += [box(GAP + 125 * place, 14, 12, 12, colour), text(GAP + 17 + 125 * place, 25, runner, "")]
    for title, workloads in PANELS.items():
        shapes.append(text(x, 62, title, 'font-weight="bold"'))
        for label, workload in workloads.items():
            shapes += [*bars(x + GROUP / 2, times[workload]), text(x + GROUP / 2, BASE + 18, label)]
            x += GROUP
        x += GAP
    shapes.append(text(x - GAP, 25, "Speed as a share of the fastest; taller is better", 'text-anchor="end"'))
    frame = f'width="{x}" height="240" font-family="sans-serif" font-size="12"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>')
    print(box(0, 0, x, 240, "white"), *shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
