"""A Ray cluster of two nodes, with a user's machine that also runs an S3 and an MLflow server."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import botocore.config
import botocore.exceptions
import botocore.session
import pytest
import requests
from ruamel.yaml import YAML

from pipeline.config.presets import overlay
from pipeline.integrations.store import mlflow
from tests.cluster.hosts import Host, wait_for
from tests.conftest import TINY

USER, S3, MLFLOW, HEAD, NODE = (f"10.99.0.{last}" for last in (1, 2, 3, 11, 12))
BUCKET = "posewright"
CHEAP = {"losses": {"contextual": 0, "lpips": 0, "perceptual": 0}, "discriminator": {"blocks": 0}}
PARAMS = {
    "mannequins": {"train_outfits": 12, "test_outfits": 2, "views": 2, "size": [32, 24]},
    "data": {"validation": 0.1, "photos_per_shard": 8},
    "annotator": {"backend": "none"},
    "casd": CHEAP
    | {"training": {"steps": 120}, "network": {"style_stages": 1, "attention_blocks": 1}},
    "pctnet": CHEAP,
    "isnet": CHEAP | {"training": {"steps": 30}},
    "evaluation": {"size": [32, 24], "metrics": ["ssim", "lpips_vgg"]},
    "compute": {"storage": f"s3://{BUCKET}/work", "workers": 2, "checkpoint_every": 5},
    "tracking": {"log_every": 5, "validate_every": 60},
}


class Cluster:
    def __init__(self, root):
        self.root, self.keys = root, (secrets.token_hex(8), secrets.token_hex(16))
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://{S3}:8333",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "MLFLOW_TRACKING_URI": f"http://{MLFLOW}:5000",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled:",
            "RAY_worker_niceness": "0",
            "PYTHONUNBUFFERED": "1",
            "GLOO_SOCKET_IFNAME": "eth0",
        }
        self.hosts = {}

    def boot(self, name):
        host = self.hosts[name] = Host(self.root, name, self.variables)
        home = host.folder / "home"
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks clouds where it is
        (home / ".aws").mkdir(exist_ok=True)
        lines = "[default]", "aws_access_key_id = {}", "aws_secret_access_key = {}"
        (home / ".aws/credentials").write_text("\n".join(lines).format(*self.keys))
        return host

    def start_servers(self):
        self.user = user = self.boot("user")
        user.ip("link add switch address 02:00:00:00:00:01 type bridge", "link set switch up")
        user.ip(*(f"address add {address}/24 dev switch" for address in (USER, S3, MLFLOW)))
        keys = dict(zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), self.keys, strict=True))
        sizes = "-master.volumeSizeLimitMB=256", "-volume.max=20", "-volume.minFreeSpace=0"
        addresses = "-ip=127.0.0.1", f"-s3.ip.bind={S3}", "-master.telemetry=false"
        user.start("weed", "server", "-dir=.", "-s3", *addresses, *sizes, cwd="tmp", **keys)
        user.start(
            *("mlflow", "server", "--host", MLFLOW, "--workers", 1),
            cwd="home",
            MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        )
        self.client = botocore.session.get_session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=self.variables["AWS_ENDPOINT_URL"],
            aws_access_key_id=self.keys[0],
            aws_secret_access_key=self.keys[1],
            config=botocore.config.Config(proxies={}, retries={"max_attempts": 0}),
        )

    def wait_for_servers(self):
        def answer():
            down = OSError, botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError
            with suppress(*down), self.user.network():
                requests.get(f"http://{MLFLOW}:5000/health", timeout=5)
                return self.s3("create_bucket")

        wait_for(answer)

    def start_ray(self, name):
        host = self.boot(name)
        address = {"head": HEAD, "node": NODE}[name]
        host.plug_into(self.user, address)
        role = (
            ["--head", "--dashboard-host", HEAD] if name == "head" else [f"--address={HEAD}:6379"]
        )
        sizes = "--num-cpus=1", "--num-gpus=0", f"--object-store-memory={2**27}"
        host.run("ray", "start", *role, "--node-ip-address", address, *sizes)

    def switch(self, server, on):
        """Takes a server off the network, or puts it back."""
        address = {"s3": S3, "mlflow": MLFLOW}[server]
        self.user.ip(f"address {'add' if on else 'del'} {address}/24 dev switch")

    def submit(self, script, *changes, upload=True):
        """The command as users type it. Without an upload it runs where the head was started."""
        options = ["--working-dir", "."] if upload else []
        command = "ray", "job", "submit", *options, "--", "python", f"stages/{script}.py", *changes
        return self.user.start(*command, RAY_ADDRESS=self.address)

    def job(self, *arguments, fails=False, **options):
        process = self.submit(*arguments, **options)
        assert bool(process.wait(timeout=400)) == fails, process.output()
        return process.output()

    address = f"http://{HEAD}:8265"

    def s3(self, operation, **arguments):
        with self.user.network():
            found = getattr(self.client, operation)(Bucket=BUCKET, **arguments)
            return found["Body"].read() if "Body" in found else found

    def read(self, name):
        return self.s3("get_object", Key=f"work/{name}")

    def checkpoints(self, run):
        """Their keys, by step."""
        found = self.s3("list_objects_v2", Prefix=f"work/runs/{run}/step-").get("Contents", [])
        return {int(item["Key"].split("-")[-2]): item["Key"] for item in found}

    def logged_steps(self, run, metric="loss/generator"):
        uri = self.variables["MLFLOW_TRACKING_URI"]
        with self.user.network():
            client = mlflow.MlflowClient(uri, uri)
            experiment = client.get_experiment_by_name("posewright").experiment_id
            [found] = client.search_runs([experiment], f"tags.run = '{run}'")
            return sorted(
                point.step for point in client.get_metric_history(found.info.run_id, metric)
            )


@pytest.fixture(scope="module")
def cluster(pretrained):
    """The user has a workspace, in which no stage has run. So has the head."""
    if missing := [program for program in ("ip", "unshare", "weed") if not shutil.which(program)]:
        assert not os.environ.get("CI"), missing
        pytest.skip(f"the test cluster needs {', '.join(missing)}")
    if os.geteuid() or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("the test cluster's namespaces need root")
    # Short, as the paths of Ray's sockets must be.
    with tempfile.TemporaryDirectory(dir="/tmp") as root, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        cluster = Cluster(Path(root))
        try:
            cluster.start_servers()
            cluster.user.run("posewright", "init", ".", "--preset", "paper")
            file, weights = cluster.user.folder / "work/params.yaml", pretrained.location
            params = overlay(overlay(YAML(typ="safe").load(file), TINY), PARAMS)
            params["backbones"]["files"] = {"vgg16": f"{weights}/vgg16.safetensors"}
            YAML().dump(params, file)
            shutil.copytree(file.parent, Path(root, "head/work"))
            cluster.start_ray("head")
            cluster.start_ray("node")
            cluster.wait_for_servers()
            yield cluster
        finally:
            for host in cluster.hosts.values():
                host.switch_off()
