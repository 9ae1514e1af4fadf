"""Models of torchvision and transformers with random weights, and PyTorch's two exporters."""

import contextlib
import io

import torch
import torchvision
import transformers

CLASSIFIERS = [
    *(
        "alexnet",
        "convnext_tiny",
        "densenet121",
        "efficientnet_b0",
        "efficientnet_v2_s",
        "googlenet",
        "inception_v3",
    ),
    *(
        "maxvit_t",
        "mnasnet0_5",
        "mobilenet_v2",
        "mobilenet_v3_small",
        "regnet_x_400mf",
        "regnet_y_400mf",
        "resnet18",
    ),
    *(
        "resnext50_32x4d",
        "shufflenet_v2_x0_5",
        "squeezenet1_1",
        "swin_t",
        "swin_v2_t",
        "vgg11_bn",
        "vit_b_32",
        "wide_resnet50_2",
    ),
]
SEGMENTERS = ["deeplabv3_mobilenet_v3_large", "fcn_resnet50", "lraspp_mobilenet_v3_large"]
OTHERS = ["ssd", "bert", "vit", "gpt2", "llama", "whisper", "wav2vec2", "recurrent"]
SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}


class Wrapped(torch.nn.Module):
    def __init__(self, model, function):
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *inputs):
        return self.function(self.model, *inputs)


def enliven(model, warm_up=None):
    """Fresh models have many equal or zero weights, and statistics under which their signal dies out."""
    for parameter in model.parameters():
        if parameter.ndim == 1 or not parameter.any():
            parameter.data += 0.05 * torch.randn_like(parameter)
    model.eval()

    # Centred in full, deep random networks are chaotic: PyTorch's own float32 is then 1e-4 off its float64.
    def calibrate(norm, inputs):
        norm.running_mean = 0.5 * inputs[0].mean((0, 2, 3))
        norm.running_var = (inputs[0] - norm.running_mean[:, None, None]).square().mean((0, 2, 3))

    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    hooks = [norm.register_forward_pre_hook(calibrate) for norm in norms]
    if norms:
        with torch.no_grad():
            warm_up(model)
    for hook in hooks:
        hook.remove()
    return model


def images(count, size):
    return torch.rand(count, 3, size, size)


def images_off_the_kinks(model, count, size):
    """A ReLU has no gradient at 0, so where its input is within rounding of that, either side is right."""
    nearest = []
    hooks = [
        module.register_forward_pre_hook(lambda _, inputs: nearest.append(inputs[0].abs().min()))
        for module in model.modules()
        if isinstance(module, torch.nn.ReLU)
    ]
    chosen = []
    while len(chosen) < count:
        nearest.clear()
        with torch.no_grad():
            model(image := images(1, size))
        if min(nearest) > 2e-5:
            chosen.append(image)
    for hook in hooks:
        hook.remove()
    return torch.cat(chosen)


def cached_decoder(model, ids, mask, *past):
    cache = transformers.DynamicCache()
    for layer in range(len(past) // 2):
        cache.update(past[2 * layer], past[2 * layer + 1], layer)
    result = model(input_ids=ids, attention_mask=mask, past_key_values=cache, use_cache=True)
    return result.logits, *(
        part for layer in result.past_key_values.layers for part in (layer.keys, layer.values)
    )


def decoder_inputs(batch, steps, earlier, heads):
    past = {f"past.{place}": torch.randn(batch, heads, earlier, 16) for place in range(4)}
    return {
        "ids": torch.randint(100, (batch, steps)),
        "mask": torch.ones(batch, earlier + steps).long(),
        **past,
    }


def text_inputs(batch, steps):
    mask = torch.ones(batch, steps).long()
    mask[0, -2:] = 0
    return {"ids": torch.randint(100, (batch, steps)), "mask": mask}


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(6, 8, 2, batch_first=True, bidirectional=True)
        self.gru = torch.nn.GRU(16, 5, batch_first=True)

    def forward(self, x):
        return self.gru(self.lstm(x)[0])[0]


def build(name):
    """The model, the inputs to export it with, and others that differ on each free axis."""
    torch.manual_seed(0)
    if name in CLASSIFIERS:
        options = (
            {"init_weights": False, "aux_logits": False} if name in ("googlenet", "inception_v3") else {}
        )
        model = enliven(
            torchvision.models.get_model(name, num_classes=10, **options), lambda m: m(images(4, 224))
        )
        return model, {"x": images(2, 224)}, {"x": images(3, 224)}
    if name in SEGMENTERS:
        model = enliven(torchvision.models.get_model(name, weights_backbone=None), lambda m: m(images(4, 96)))
        return Wrapped(model, lambda m, x: m(x)["out"]), {"x": images(2, 96)}, {"x": images(3, 96)}
    if name == "ssd":
        model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
            weights_backbone=None, num_classes=5, detections_per_img=20
        )
        enliven(model, lambda m: m.head(list(m.backbone(images(4, 320) * 2 - 1).values())))
        return (
            Wrapped(model, lambda m, x: tuple(m(x)[0].values())),
            {"x": images(1, 320)},
            {"x": images(1, 320)},
        )
    if name == "bert":
        model = transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=100, **SMALL))
        return (
            Wrapped(enliven(model), lambda m, ids, mask: m(ids, mask).logits),
            text_inputs(2, 9),
            text_inputs(3, 14),
        )
    if name == "vit":
        model = transformers.ViTForImageClassification(transformers.ViTConfig(image_size=64, **SMALL))
        return Wrapped(enliven(model), lambda m, x: m(x).logits), {"x": images(2, 64)}, {"x": images(3, 64)}
    if name == "gpt2":
        model = transformers.GPT2LMHeadModel(
            transformers.GPT2Config(vocab_size=100, n_embd=64, n_layer=2, n_head=4)
        )
        return Wrapped(enliven(model), cached_decoder), decoder_inputs(2, 3, 5, 4), decoder_inputs(3, 4, 8, 4)
    if name == "llama":
        model = transformers.LlamaForCausalLM(
            transformers.LlamaConfig(vocab_size=100, num_key_value_heads=2, **SMALL)
        )
        return Wrapped(enliven(model), cached_decoder), decoder_inputs(2, 3, 5, 2), decoder_inputs(3, 4, 8, 2)
    if name == "whisper":
        sizes = {
            "d_model": 48,
            "encoder_layers": 2,
            "encoder_ffn_dim": 96,
            "decoder_layers": 1,
            "max_source_positions": 50,
        }
        model = transformers.WhisperModel(transformers.WhisperConfig(**sizes)).encoder
        return (
            Wrapped(enliven(model), lambda m, x: m(x)[0]),
            {"x": torch.randn(2, 80, 100)},
            {"x": torch.randn(3, 80, 100)},
        )
    if name == "wav2vec2":
        model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(conv_dim=[32] * 7, **SMALL))
        return (
            Wrapped(enliven(model), lambda m, x: m(x).logits),
            {"x": torch.randn(2, 4000)},
            {"x": torch.randn(3, 4000)},
        )
    assert name == "recurrent"
    return Recurrent().eval(), {"x": torch.randn(2, 7, 6)}, {"x": torch.randn(3, 11, 6)}


def export(model, inputs, others, path, dynamo, **options):
    free = {
        name: [axis for axis, size in enumerate(x.shape) if others[name].shape[axis] != size]
        for name, x in inputs.items()
    }
    if dynamo:
        shapes = torch.export.ShapesCollection()
        for name, x in inputs.items():
            shapes[x] = dict.fromkeys(free[name], torch.export.Dim.DYNAMIC)
        options["dynamic_shapes"] = shapes.dynamic_shapes(model, tuple(inputs.values()))
    else:
        options["dynamic_axes"] = {
            name: {axis: f"{name}_{axis}" for axis in axes} for name, axes in free.items()
        }
    with contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(
            model.eval(), tuple(inputs.values()), path, input_names=list(inputs), dynamo=dynamo, **options
        )
    return path


def arrays(tensors):
    return {name: tensor.numpy() for name, tensor in tensors.items()}
