from scenes import board_of, environment, histobench

NO_NETWORK = """\
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        open({log!r}, "a").write(f"{{event}} {{arguments}}\\n")
        raise OSError("no network")

sys.addaudithook(refuse)
sys.modules.update(dict.fromkeys(["tensorflow", "wandb"]))  # `make demo` does not install them
"""


def test_the_demo_ranks_every_family_above_constant_without_a_network(tmp_path):
    log = tmp_path / "network.log"
    (tmp_path / "sitecustomize.py").write_text(NO_NETWORK.format(log=str(log)))
    smaller = "budget.steps=80", "dataset.patients=10", "dataset.size_px=512", "methods.segformer.window_px=128"
    smaller += (
        "methods.segformer.batch=2",
        "methods.segformer.small_share=0",
        "methods.tile_cnn.batch=16",
        "metrics=[dice]",
    )
    done = histobench("demo", *smaller, cwd=tmp_path, env=environment(tmp_path), real=True)
    assert done.returncode == 0, done.stderr
    *families, floor = board_of(tmp_path / "runs")
    assert {row["method"] for row in families} == {"segformer", "tile_cnn", "blob"} and floor["method"] == "constant"
    assert all(float(floor["score"]) + 0.1 < float(row["score"]) < 0.99 for row in families)
    assert {row["method"]: row["pretrained"] for row in families}["segformer"] == "false"
    assert not log.exists()


def test_weights_that_cannot_be_fetched_name_the_way_out(tmp_path):
    offline = environment(HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path))
    done = histobench(
        "run", "method=vit", "dataset.patients=3", "dataset.size_px=64", cwd=tmp_path, env=offline, real=True
    )
    assert done.returncode == 1 and "pretrained=false" in done.stderr and "Traceback" not in done.stderr
