"""Small models of the kinds that users bring, each with the shapes of its inputs."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional


class Formula(nn.Module):
    """A model of one input, from some layers and a function of them."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.see, self.join = nn.Linear(5, 16), nn.Linear(18, 16)
        self.value, self.move = nn.Linear(16, 1), nn.Linear(16, 2)

    def forward(self, state, action):
        x = self.join(torch.cat([self.see(state).relu(), action], dim=1)).relu()
        return self.value(x).squeeze(-1), self.move(x).tanh()


def residual(x, stem, first, second, down, skip, head):
    x = functional.max_pool2d(stem(x).relu(), 3, 2, 1)
    y = second(first(x).relu())
    y += x
    y = y.relu_()
    return head((down(y) + skip(y)).relu().mean((2, 3))).softmax(dim=1)


def dueling(x, body, value, advantage):
    x = body(x)
    lead = advantage(x)
    return value(x) + lead - lead.mean(dim=1, keepdim=True)


def branches(x, left, right, after, head):
    x = (x - 0.3) / 2
    x = torch.cat([left(x), right(x)], dim=1).relu()
    return head(functional.adaptive_avg_pool2d(after(x).relu(), 3).flatten(1))


def inverted(x, stem, block, again, head):
    x = stem(x)
    x = x + block(x)
    return head(x + again(x))


def normed(*arguments, **options):
    return nn.Sequential(nn.Conv2d(*arguments, **options), nn.BatchNorm2d(arguments[1]))


def mlp(*sizes, activation=nn.ReLU):
    pairs = pairwise(sizes)
    return nn.Sequential(*[x for a, b in pairs for x in (nn.Linear(a, b), activation())][:-1])


def bottleneck():
    depthwise = normed(8, 8, 3, padding=1, groups=8)
    return nn.Sequential(normed(4, 8, 1), nn.ReLU6(), depthwise, nn.ReLU6(), normed(8, 4, 1))


MODELS = {
    "residual": lambda: (
        Formula(
            residual,
            *(normed(3, 6, 3), normed(6, 6, 3, padding=1), normed(6, 6, 3, padding=1)),
            *(normed(6, 8, 3, 2, 1), normed(6, 8, 1, 2), nn.Linear(8, 5)),
        ),
        (3, 12, 12),
    ),
    "dueling": lambda: (
        Formula(dueling, mlp(6, 20, 20).append(nn.LeakyReLU(0.1)), mlp(20, 8, 1), mlp(20, 8, 4)),
        (6,),
    ),
    "branches": lambda: (
        Formula(
            branches,
            *(nn.Conv2d(2, 3, 1), nn.Conv2d(2, 4, 4, padding="same")),
            *(nn.Conv2d(7, 5, 3, padding=1, padding_mode="reflect"), nn.Linear(45, 4)),
        ),
        (2, 7, 8),
    ),
    "inverted": lambda: (
        Formula(
            inverted,
            *(normed(2, 4, 3), bottleneck(), bottleneck()),
            nn.Sequential(nn.AvgPool2d(2), nn.Flatten(), nn.Linear(36, 3)),
        ),
        (2, 8, 8),
    ),
    "one-dimensional": lambda: (
        nn.Sequential(
            *(nn.ConstantPad1d((4, 0), 0), nn.Conv1d(3, 6, 3, dilation=2), nn.PReLU(6)),
            *(nn.MaxPool1d(3, ceil_mode=True), nn.Conv1d(6, 6, 2, groups=3), nn.ELU()),
            *(nn.AdaptiveMaxPool1d(1), nn.Flatten(), nn.Linear(6, 3), nn.LogSoftmax(1)),
        ),
        (3, 20),
    ),
    "curves": lambda: (
        nn.Sequential(
            *(nn.Linear(4, 12), nn.Tanh(), nn.Linear(12, 12), nn.Sigmoid(), nn.BatchNorm1d(12)),
            *(nn.SiLU(), nn.Linear(12, 12), nn.GELU(), nn.Linear(12, 12), nn.Hardswish()),
            *(nn.Linear(12, 2), nn.Hardtanh(-0.5, 0.5)),
        ),
        (4,),
    ),
    "channels last": lambda: (
        Formula(
            lambda x, conv, head: head(conv(x.permute(0, 3, 1, 2)).relu().flatten(1)[:, 4:]),
            *(nn.Conv2d(3, 4, 3), nn.Linear(60, 3)),
        ),
        (6, 6, 3),
    ),
    "two in, two out": lambda: (Critic(), (5,), (2,)),
}


def make(name, count=60):
    """A model in evaluation mode, with batch norms that have seen data, and its inputs."""
    torch.manual_seed(0)
    model, *shapes = MODELS[name]()
    inputs = tuple(torch.randn(count, *shape) for shape in shapes)
    with torch.no_grad():
        for _ in range(30):
            model(*inputs)
    return model.eval().requires_grad_(False), inputs
