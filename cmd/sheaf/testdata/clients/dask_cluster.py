"""Sums squares on two workers that dask-jobqueue starts with qsub, and ends with qdel."""
import os

from dask_jobqueue import SGECluster
from distributed import Client

options = {"host": "127.0.0.1", "dashboard_address": None}
with SGECluster(cores=1, memory="1GB", queue="short.q", project="lab", resource_spec="m_mem_free=1G", log_directory="logs",
                nanny=False, scheduler_options=options) as cluster, Client(cluster) as client:
    cluster.scale(jobs=2)
    client.wait_for_workers(2)
    print("sum", client.submit(sum, client.map(lambda n: n * n, range(100))).result())
    print("jobs", *sorted(client.run(lambda: os.environ["JOB_ID"]).values()))
