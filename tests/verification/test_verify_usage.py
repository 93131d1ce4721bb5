"""`verify` as its user meets it: own functions, options, display and the command line."""

import json

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

import retinue
from retinue import InputError
from retinue.models.lda import LDA


def story(reader, writer, followers, num_readers, num_topics):
    theta = numpyro.sample("theta", dist.Dirichlet(jnp.full((num_readers, num_topics), 0.7)))
    phi = numpyro.sample("phi", dist.Dirichlet(followers / 2).expand([num_topics]).to_event(1))
    z = numpyro.sample("z", dist.Categorical(theta[reader]))
    numpyro.sample("w", dist.Categorical(logits=jnp.log(3 * phi[z])), obs=writer)


def weights(n_rk, n_kw, n_k, followers, num_edges, alpha=0.7):
    return (n_rk + alpha) * (n_kw + followers / 2) / (n_k + num_edges / 2)


def test_a_pair_of_plain_functions():
    checks = ["conditional", "log_joint", "chain"]
    result = retinue.verify(story, conditional=weights, checks=checks)
    assert [check.status for check in result] == ["passed", "not applicable", "passed"]
    assert not retinue.verify(story, conditional=lambda n_rk: n_rk + 0.7, checks="conditional")


def test_a_model_that_is_not_conjugate_is_not_enumerated():
    def logistic(reader, writer, num_readers):
        theta = numpyro.sample("theta", dist.Dirichlet(jnp.ones((num_readers, 2))))
        z = numpyro.sample("z", dist.Categorical(logits=theta[reader]))
        numpyro.sample("w", dist.Categorical(jnp.ones((2, 3))[z] / 3), obs=writer)

    (check,) = retinue.verify(logistic, conditional=weights, checks="conditional")
    assert check.status == "not applicable"
    assert "not conjugate" in check.detail


def test_labels_that_depend_on_each_other_are_not_summed_out():
    def herd(writer):
        phi = numpyro.sample("phi", dist.Dirichlet(jnp.ones((2, 3))))
        z = numpyro.sample("z", dist.Categorical(jnp.full((len(writer), 2), 0.5)))
        numpyro.sample("w", dist.Categorical(phi[z[::-1].cumsum() % 2]), obs=writer)

    (check,) = retinue.verify(herd, conditional=weights, checks="nuts")
    assert "cannot be summed out" in check.detail


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (["ldaa"], {}, "no model named 'ldaa'"),
        (["lda"], {"rule": "paper"}, "exact, published"),
        (["lda"], {"checks": ["gewke"]}, "gewke"),
        (["lda"], {"checks": []}, "A check must be"),
        (["lda"], {"seed": -1}, "seed"),
        ([[]], {}, "empty"),
        (["plsa"], {"rule": "published", "checks": "nuts"}, "no published rule"),
        ([LDA()], {"rule": "published"}, "when you make it"),
        ([story], {}, "together with its conditional"),
        (["lda"], {"conditional": weights}, "one NumPyro function"),
        ([story], {"conditional": lambda n_dk: n_dk}, "asks for n_dk"),
        ([story], {"conditional": lambda n_rk: jnp.ones(5)}, "one weight for each"),
        ([story], {"conditional": lambda n_rk: np.exp(n_rk)}, "jax.numpy"),
        ([lambda: None], {"conditional": weights}, "a label for each edge"),
    ],
)
def test_a_mistake_gets_one_message(models, options, message):
    with pytest.raises(InputError, match=message):
        retinue.verify(*models, **options)


def test_the_result_displays_names_as_text():
    result = retinue.verify(type("<b>Mine", (LDA,), {}), checks=["conditional", "distance"])
    assert result.to_frame()["check"].tolist() == ["conditional", "distance"]
    assert "<b>Mine, exact rule" in repr(result)
    assert "&lt;b&gt;Mine" in result._repr_html_()
    assert "<b>Mine" not in result._repr_html_()


def test_the_command_prints_json_and_a_finding_is_not_a_failure(command):
    status, output, _ = command("verify", "polya-w", "--json", "--checks", "distance,predictive")
    rows = json.loads(output)
    assert status == 0
    assert [(row["rule"], row["status"], row["passed"]) for row in rows[::2]] == [
        ("exact", "passed", True),
        ("published", "finding", True),
    ]
    assert rows[0]["error"] < 1e-9 < 0.01 < rows[2]["error"]


def test_the_command_fails_on_a_wrong_model_in_a_file(command, tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(
        "from retinue.models.lda import LDA\n"
        "print('loaded')\n"
        "class Wrong(LDA):\n"
        "    def factors(self):\n"
        "        return super().factors()._replace(topic=lambda n, prior: 1 / (n + 1))\n"
        "class Typo(LDA):\n"
        "    def factors(self):\n"
        "        return super().factors()._replace(topic=lambda n, prior: prior.betta)\n"
    )
    status, output, _ = command("verify", f"{path}:Wrong", "--checks", "conditional", "--json")
    assert (status, json.loads(output)[0]["passed"]) == (1, False)
    for name, message in [
        (":Typo", "line 8"),
        (":Other", "defines no Other"),
        ("", "model.py:Name"),
    ]:
        status, _, errors = command("verify", f"{path}{name}")
        assert status == 2
        assert message in errors
