"""The tests whose names start with test_bad are to fail."""

import pytest
import torch

losses = []
masks = {}


def batch():
    return torch.empty(256, 256, device="cuda")


@pytest.fixture(scope="module")
def model():
    return torch.nn.Linear(256, 256, device="cuda")


@pytest.fixture(scope="module")
def optimizer(model):
    return torch.optim.Adam(model.parameters())


@pytest.mark.parametrize("number", range(3))
def test_trains_a_shared_model(model, optimizer, number):
    optimizer.zero_grad()
    model(batch()).sum().backward()
    optimizer.step()


@pytest.mark.parametrize("size", [64, 128, 256])
def test_fills_a_memo(size):
    if size not in masks:
        masks[size] = torch.empty(size, device="cuda")


def test_enlarges_the_reserve():
    torch.empty(64 << 20, dtype=torch.uint8, device="cuda")


def test_bad_loss_with_its_graph(model):
    losses.append(model(batch()).sum())


def test_bad_scalar():
    losses.append(torch.empty((), device="cuda"))
