import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brood_spark.core.secrets import harmless, public_settings, scrubbed
from brood_spark.core.settings import Settings, validated

ORDINARY = [
    "payments.csv",
    "~/R&D/it's in/März (2); final #3.csv",
    r"C:\data\payments.csv",
    "/Users/ann@example.com/at=12:30/part-0000?.parquet",
    "lake/day=2026-0?-*/{a,b}/[0-9]*.csv.gz",
    "lake/{day=1,day=2}/part?a.csv",
    "file:/tmp/out",
    "hdfs:///fraud/models",
    "hdfs://namenode:8020/fraud/day=2026-01-01",
    "s3a://lake/users/ann@example.com/*.parquet",
    "abfss://raw@account.dfs.core.windows.net/payments",
    "table:lake.db.`pay ments`",
    "jdbc:postgresql://db:5432/payments",
    "sqlite:///mlflow.db",
    "local[*]",
    "spark://one:7077,two:7077",
    "k8s://https://[::1]:6443",
]
WITH_SECRETS = {
    "jdbc:x://db/pay;uid=me;pwd={}": "jdbc:x://db/pay;***",
    "jdbc:sqlserver://db:1433;neverHeardOf={}": "jdbc:sqlserver://db:1433;***",
    "jdbc:db2://db:50000/pay:password={};": "jdbc:db2://db:50000/pay:***",
    "jdbc:teradata://db/USER=me,PASSWORD={}": "jdbc:teradata://db/USER=***",
    "jdbc:mysql://(host=db,password={})/pay": "jdbc:mysql://***",
    "jdbc:oracle:thin:me/{}@db:1521/pay": "jdbc:oracle:thin:***@db:1521/pay",
    "https://me:{}@mlflow.example/api": "https://***@mlflow.example/api",
    "s3a://KEY:{}@lake/day=1": "s3a://***@lake/day=1",
    "https://lake.example/a.csv?{}": "https://lake.example/a.csv?***",
    "missing.csv?X-Amz-Signature={}": "missing.csv?***",
    "sc://spark:443/;token={}": "sc://spark:443/;***",
    "Pwd={};Server=db": "Pwd=***",
}


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_places_stay_readable(text):
    assert harmless(text) == text
    assert scrubbed(f"Cannot read {text}.", Settings(input=(text,))) == f"Cannot read {text}."


@pytest.mark.parametrize(("template", "shown"), WITH_SECRETS.items())
def test_only_the_harmless_part_is_shown(template, shown):
    text = template.format("Hunter22")
    assert harmless(text) == shown
    assert scrubbed(f"No driver for {text}", Settings(input=(text,))) == f"No driver for {shown}"
    assert "Hunter22" not in scrubbed("The password 'Hunter22' is wrong", Settings(output=text))


@given(st.lists(st.sampled_from([*"@/:;?&=#%+ ", "Zq", "1234"]), max_size=6).map("".join))
def test_a_password_may_hold_any_character(middle):
    for template in (template for template in WITH_SECRETS if not template.startswith("Pwd")):
        text = template.format(f"Zq{middle}Zq")
        assert "Zq" not in harmless(text)
        assert "Zq" not in scrubbed(f"No driver for {text}", Settings(input=(text,)))


def test_escaped_and_unescaped_echoes_are_removed():
    settings = validated({"mlflow.tracking_uri": "https://me:Hunter%2F22@host", "read.sfPassword": "open sesame"})
    message = f"Hunter/22, x%3D{quote('open sesame')} and open sesame; 22 rows for me"
    assert scrubbed(message, settings) == "***, x%3D*** and ***; 22 rows for me"


def test_public_settings_keep_what_decides_the_rows():
    options = {"url": "jdbc:x://db/pay?pwd=Hunter22", "dbtable": "pay", "Query": "a = 1", "multiLine": "true"}
    given = {
        "input": "a.csv?sig=Hunter22",
        "where": "day = '1?x=2'",
        "master": "sc://spark/;token=Hunter22",
        "read": options | {"pem_private_key": "Hunter22"},
        "compare.variants": {"other": {"read.password": "Hunter22"}},
    }
    public = public_settings(validated(given))
    assert "Hunter22" not in json.dumps(public)
    assert public["read"] == options | {"url": "jdbc:x://db/pay?***", "pem_private_key": "***"}
    assert (public["input"], public["where"], public["seed"]) == (["a.csv?***"], given["where"], 0)
