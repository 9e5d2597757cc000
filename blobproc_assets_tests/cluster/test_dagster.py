"""Dagster on PostgreSQL, and its launcher on Redis, without a worker."""

import dagster as dg
import pytest
from dagster._core.code_pointer import ModuleCodePointer
from dagster._core.origin import JobPythonOrigin, RepositoryPythonOrigin
from dagster._core.test_utils import create_run_for_test, instance_for_test
from redis import Redis

from blobproc_assets.errors import Outage, SettingError
from blobproc_assets.orchestration import celery_config, launcher, names, orphans
from blobproc_assets.orchestration.instance import open_instance
from blobproc_assets_tests.orchestration.test_event_log import record_failed_run
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.dagster_driver import DagsterDriver, GraphqlClient
from blobproc_assets_tests.support.executables import find_free_port
from blobproc_assets_tests.support.pipeline_driver import receive_document
from blobproc_assets_tests.support.postgres import PASSWORD


def test_postgres_storage_stores_the_same_history_as_the_stock_class(
    create_installation, postgres, postgres_url
):
    stock_url = postgres.create_database().replace("postgresql:", "postgresql+psycopg2:")
    with instance_for_test({"storage": {"postgres": {"postgres_url": stock_url}}}) as stock_instance:
        expected = record_failed_run(stock_instance)
    with open_instance(create_installation({"catalog_url": postgres_url}).settings) as instance:
        assert record_failed_run(instance) == expected
    assert len(set(expected["statuses"].values())) == 3


def test_idle_transactions_have_a_timeout(create_installation, postgres_url):
    installation = create_installation({"catalog_url": postgres_url})
    with open_instance(installation.settings) as instance:
        for transaction in (instance.event_log_storage.index_transaction, installation.catalog.begin):
            with transaction() as connection:
                assert connection.exec_driver_sql("SHOW idle_in_transaction_session_timeout").scalar() != "0"


def test_unreachable_database_raises_outage(create_installation):
    with pytest.raises(Outage, match="Dagster's database") as outage:
        open_instance(
            create_installation(
                {"catalog_url": f"postgresql://a:secret@127.0.0.1:{find_free_port()}/b"}
            ).settings
        )
    assert "secret" not in str(outage.value)


def test_broker_with_local_catalog_or_store_is_rejected(create_installation):
    with pytest.raises(SettingError, match="share no disk"):
        open_instance(create_installation({"cluster.broker_url": "redis://127.0.0.1:1"}).settings)


@pytest.fixture
def coordinator(create_installation, postgres_url, redis, monkeypatch):
    monkeypatch.setattr(launcher, "_RESEND_AFTER_S", -1)
    unused_address = f"127.0.0.1:{find_free_port()}"
    return create_installation(
        {"catalog_url": postgres_url, "cluster.broker_url": redis.url, "s3.endpoint": unused_address}
    )


@pytest.fixture
def instance(coordinator):
    with open_instance(coordinator.settings) as opened_instance:
        yield opened_instance


def launch_run(instance, **tags):
    origin = JobPythonOrigin("process", RepositoryPythonOrigin("python", ModuleCodePointer("a", "b", None)))
    run = create_run_for_test(instance, job_name="process", job_code_origin=origin, tags=tags)
    return instance.launch_run(run.run_id, None)


def count_queued_messages(redis, lane):
    with Redis.from_url(redis.url) as client:
        return [client.llen(key) for key in celery_config.get_redis_keys(lane)]


@pytest.mark.filterwarnings("ignore:Task name")
def test_queued_runs_are_resent_once_after_redis_restarts(coordinator, instance, redis):
    runs = [launch_run(instance, **{names.LANE_TAG: "ocr", "dagster/priority": "-100"})]
    orphans.reap_dead_runs(instance, coordinator)
    assert count_queued_messages(redis, "ocr") == [0, 1, 0]
    redis.kill()
    runs.append(launch_run(instance))
    orphans.reap_dead_runs(instance, coordinator)
    redis.start()
    for _ in range(2):
        orphans.reap_dead_runs(instance, coordinator)
    assert count_queued_messages(redis, "ocr") == [0, 1, 0]
    assert count_queued_messages(redis, "rerun") == [1, 0, 0]
    assert {instance.get_run_by_id(run.run_id).status for run in runs} == {dg.DagsterRunStatus.STARTING}


def test_terminated_queued_run_stays_canceled(instance):
    run = launch_run(instance)
    assert instance.run_launcher.terminate(run.run_id)
    instance.report_dagster_event(dg.DagsterEvent("PIPELINE_SUCCESS", run.job_name), run.run_id)
    assert instance.get_run_by_id(run.run_id).status is dg.DagsterRunStatus.CANCELED


def test_instance_config_and_history_contain_no_password(coordinator, instance, postgres, postgres_url):
    launch_run(instance)
    instance_config = (coordinator.settings.data_dir / "dagster/dagster.yaml").read_text()
    stored_rows = [
        postgres.execute(f"SELECT * FROM {table}", postgres_url) for table in ("runs", "event_logs")
    ]
    for displayed_text in (instance_config, instance.info_str(), str(stored_rows), str(instance.get_ref())):
        assert PASSWORD not in displayed_text
        assert "broker-password" not in displayed_text


@pytest.mark.parametrize(
    ("job", "assets", "lane"),
    [
        ("ingest", [], None),
        ("pause", [], None),
        ("__ASSET_JOB", ["grobid_version"], None),
        ("__ASSET_JOB", ["text", "tei_shards"], "rerun"),
        ("rerun", [], "rerun"),
    ],
)
def test_only_runs_that_derive_leave_the_coordinator(job, assets, lane):
    assert (
        launcher.get_run_lane(dg.DagsterRun(job, asset_selection=set(map(dg.AssetKey, assets)) or None))
        == lane
    )


def test_partition_statuses_on_postgres_come_from_the_catalog(create_installation, postgres_url):
    installation = create_installation({"catalog_url": postgres_url})
    good_sha1 = receive_document(installation, samples.build_paper())
    bad_sha1 = receive_document(installation, samples.build_html_page())
    with open_instance(installation.settings) as instance, GraphqlClient(instance) as graphql:
        driver = DagsterDriver(instance, installation)
        assert driver.materialize([good_sha1, bad_sha1], "text").success
        assert graphql.get_statuses("text") == {"text": {good_sha1: "materialized", bad_sha1: "failed"}}
        assert [event["status"] for event in graphql.get_events("text", bad_sha1)] == ["not-pdf"] * 2
        assert len({event["timestamp"] for event in graphql.get_events("text")}) == 2
        driver.evaluate_sensor("housekeeping")
