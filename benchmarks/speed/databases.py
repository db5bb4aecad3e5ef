"""auto.py's whole command on each question about the public databases."""

from benchmarks.parts import Options, caps, chosen, print_table
from benchmarks.sets import QUESTIONS
from benchmarks.speed.measure import COST, scratch, train
from ncgt_jax.config.metrics import METRICS


def run(options: Options) -> None:
    rows = []
    for name in chosen(options.sets, QUESTIONS):
        question = QUESTIONS[name]
        settings = {
            "data.database": question.folder,
            "data.entity": question.entity,
            "data.examples": question.examples,
            "task.horizon": question.horizon,
        }
        with scratch() as folder:
            trained, results = train("auto", settings | caps(options), folder)
        score = results[f"test_{question.metric}"]["mean"]
        rows.append([name, *trained.cost, f"{METRICS[question.metric].title} {score:.3f}"])
    print_table("The whole command, one seed, empty caches", ["question", *COST, "test"], rows)
