import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wheelgap.system import records
from wheelgap.system.secrets import redact
from wheelgap.system.text import printable

SECRET = "hunter2"


@pytest.mark.parametrize(
    "text",
    [
        f"https://robot:{SECRET}@host.invalid/simple",
        f"https://{SECRET}@host.invalid",
        f"There is no data at 'https:/robot:{SECRET}@host.invalid/a'",
        f"git+https://me@corp.invalid:{SECRET}@host.invalid/a.git",
        f"Failed to parse: https://robot:{SECRET}/{SECRET}@host.invalid/simple",
        f"https://robot:p@{SECRET}#?@host.invalid/",
        f"https://host.invalid/t/{SECRET}/channel",
        f"pip-1.9.1@resize=256,env.HF_TOKEN={SECRET},{SECRET},threads=2",
        f"wheelgap bench a '@env.hf_token={SECRET}' --workload=gemm:api_key={SECRET}",
        f"export PGPASSWORD='a {SECRET}' AWS_SECRET_ACCESS_KEY={SECRET}",
        f"    env: {{GITHUB_PAT: {SECRET}, OMP_NUM_THREADS: 2}}",
        f"environ({{'LICENSE_KEY': 'a {SECRET}'}})",
        f"Retrying: /simple/a/?x=1&access_token={SECRET}",
        f"https://host.invalid/a.whl?X-Amz-Signature={SECRET}&sig={SECRET}",
    ],
)
def test_credentials_are_masked_in_text_and_in_json(text, tmp_path):
    records.save_masked(tmp_path / "a.json", {text: [text]})
    shown = [printable(text), records.document(a=(text,)), (tmp_path / "a.json").read_text()]
    assert not [each for each in shown if SECRET in each]
    assert json.loads(shown[1])["a"] == [redact(text)] == [redact(redact(text))]


@pytest.mark.parametrize(
    "text",
    [
        "git+https://host.invalid:8443/a.git@v1",
        "git+ssh://git@host.invalid/a.git",
        "http://[::1]:80/a@b",
        "https://host.invalid/a.whl#sha256=00 me@host.invalid",
        "pip-1.9.1@resize=256,env.API_KEY=1",
        "env.TOKENIZERS_PARALLELISM=auto,env.MAX_TOKENS=512,sort_key=name,env.SSH_AUTH_SOCK=/a",
        "SyntaxError: unexpected token: foo; PWD=/home/me",
        "https://host.invalid\nme@host.invalid",
    ],
)
def test_other_text_is_left_alone(text):
    assert redact(text) == text == json.loads(records.document(a=text))["a"]


pieces = st.text('ab1/@%#?&=\\"é', max_size=6)


@given(pieces, pieces)
def test_no_password_gets_through(head, tail):
    assert SECRET not in printable(f"see https://robot:x{head}:{SECRET}{tail}@host.invalid/a")


@pytest.mark.parametrize("piece", ["://a:", "://a", "?a", "a:", "key=", "token "])
def test_a_long_line_is_searched_in_one_pass(piece):
    # Were the search quadratic, this would take hours.
    line = "://" + piece * 200_000
    assert redact(line) == line
