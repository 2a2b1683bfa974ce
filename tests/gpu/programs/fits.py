"""Usage: fits.py CASE. Programs whose question is why they are so large, or do not fit."""

import sys

import torch

MIB = 1 << 20


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=4000,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=12,
        num_attention_heads=4,
        pad_token_id=0,
        eos_token_id=None,
    )
    return LlamaForCausalLM(config).cuda()


def generates():
    model = llama().eval()
    ids = torch.ones(32, 16, dtype=torch.long, device="cuda")
    output = model.generate(ids, max_new_tokens=112, return_dict_in_generate=True)
    layers = output.past_key_values.layers
    print(sum(it.keys.nbytes + it.values.nbytes for it in layers))


def catches_the_error_of_a_leak():
    torch.cuda.set_per_process_memory_fraction(1024 * MIB / torch.cuda.mem_get_info()[1])
    model = llama().eval()
    ids = torch.ones(4, 64, dtype=torch.long, device="cuda")
    losses = []
    try:
        while True:
            losses.append(model(input_ids=ids, labels=ids).loss)
    except torch.OutOfMemoryError:
        pass


def asks_for_more_than_the_device():
    torch.ones(MIB, device="cuda").sum().item()
    torch.empty(2 * torch.cuda.mem_get_info()[1], dtype=torch.uint8, device="cuda")


def holds_a_third():
    third = torch.empty(torch.cuda.mem_get_info()[1] // 3, dtype=torch.uint8, device="cuda")
    print(third.nbytes, flush=True)
    sys.stdin.read()


def asks_for_most_of_the_device():
    torch.ones(MIB, device="cuda").sum().item()
    torch.empty(torch.cuda.mem_get_info()[1] // 4 * 3, dtype=torch.uint8, device="cuda")


globals()[sys.argv[1]]()
