"""Adds up a number from each rank. It knows nothing of Weft."""

import sys

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor([int(sys.argv[1]) + dist.get_rank()])
dist.all_reduce(total)
print(f"rank {dist.get_rank()} of {dist.get_world_size()}: {total.item()}")
dist.destroy_process_group()
