"""Two real processes on loopback. Each runs this file as a script."""

import os
import subprocess
import sys
from datetime import timedelta

import pytest
import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

from gradswarm.torch import DengFan, GradSwarm
from tests.torch_optim.problems import UNTRAINED, loss_of, network, weights_of


def run_rank(rank, folder):
    place = {"init_method": f"file://{folder}/meeting", "rank": rank, "world_size": 2}
    torch.distributed.init_process_group("gloo", timeout=timedelta(seconds=120), **place)
    results = {}
    for case in ("healthy", "stalled", "deng-fan"):
        model = network()
        if case == "stalled":
            torch.nn.utils.vector_to_parameters(0 * weights_of(model), model.parameters())
        model = DistributedDataParallel(model)
        torch.manual_seed(rank)

        def loss(model=model):
            return loss_of(model, 128 * rank + torch.randint(128, (32,)))

        def closure(model=model, loss=loss):
            model.zero_grad()
            value = loss()
            value.backward()
            return value

        optimizer = (
            DengFan(model.parameters()) if case == "deng-fan" else GradSwarm(model.parameters(), fresh_loss=loss)
        )
        for _ in range(20 if case == "deng-fan" else 150):
            optimizer.step(closure)
        results[case] = weights_of(model), loss_of(model.module).item()

    model = fully_shard(network(), mesh=init_device_mesh("cpu", (2,)))
    loss_of(model).backward()
    try:
        GradSwarm(model.parameters()).step()
    except TypeError as error:
        results["sharded"] = str(error)
    torch.save(results, f"{folder}/{rank}.pt")
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_both_ranks_learn_the_same_weights_and_sharding_is_refused(tmp_path, source_environment):
    environment = {**source_environment, "GLOO_SOCKET_IFNAME": "lo"}
    ranks = [subprocess.Popen([sys.executable, __file__, str(rank), tmp_path], env=environment) for rank in range(2)]
    assert [rank.wait() for rank in ranks] == [0, 0]
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    for case in ("healthy", "stalled", "deng-fan"):
        assert torch.equal(first[case][0], second[case][0])
        assert first[case][1] < UNTRAINED / 2
    assert "Use DistributedDataParallel" in first["sharded"]


if __name__ == "__main__":
    run_rank(int(sys.argv[1]), os.path.abspath(sys.argv[2]))
