"""The neural learner: it selects contexts and runs the one loop."""

from collections.abc import Callable
from typing import Any

from ncgt_jax.config import Config
from ncgt_jax.deadline import Deadline
from ncgt_jax.graph.record import Contexts, Rows
from ncgt_jax.learners.interface import Learner, Run
from ncgt_jax.learners.networks import Networks, Setup, select, stored_setup
from ncgt_jax.learners.stored import stored_task
from ncgt_jax.learners.variants import Trials
from ncgt_jax.processes import together
from ncgt_jax.progress import timed
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.selector.interface import Selector
from ncgt_jax.tasks.interface import Task
from ncgt_jax.training.loop import InMemory, Loop, Store


class NeuralLearner(Learner):
    def __init__(
        self, task: Task, given: Config, config: Config, selector: Selector | None
    ) -> None:
        super().__init__(task, given, config)
        self.selector, self.configs = selector, [config]  # Every variant that it may train.

    def rows(self) -> Rows:
        """The nodes that need contexts."""
        raise NotImplementedError

    def loop(self, setup: Setup) -> Loop:
        raise NotImplementedError

    def results(self, networks: Networks) -> dict[str, Any]:
        return networks.task.evaluate(networks)

    @property
    def needs_contexts(self) -> bool:
        return any(self.task.architecture(config).needs_contexts for config in self.configs)

    @property
    def reads_raw_columns(self) -> bool:
        return any(self.task.architecture(config).reads_raw_columns for config in self.configs)

    def identity(self) -> dict[str, Any]:
        own = {"selector": [self.selector.name, self.selector.version]} if self.selector else {}
        return super().identity() | own

    def select(self, must_stop: Callable[[], bool] | None = None) -> Any:
        """The Setup, or None if it had to stop."""
        config, contexts = self.config, Contexts.none()
        if self.needs_contexts:
            if not (found := select(self.graph, config, self.rows(), self.selector, must_stop)):
                return None
            config, contexts = found
        return Setup.of(self.task, config, contexts, self.selector)

    def choose(self, setup: Setup, trials: Trials | None) -> tuple[Setup, Store | None]:
        """The setup to carry out, and any training that went into choosing it."""
        return setup, None

    def fit(
        self,
        identity: dict[str, Any],
        folder: RunFolder | None,
        deadline: Deadline,
        setup: Setup | None = None,
    ) -> Run:
        """A sweep gives the `setup`, whose contexts its cells share."""
        trials, trial = None, None
        with together():
            is_begun = bool(folder and folder.has_inputs)
        if self.task.choice:
            trials = Trials(self.task, self.config, folder, deadline)
        if folder and is_begun:
            setup = stored_setup(folder, *stored_task(folder), self.selector)
        else:
            setup = setup or self.select()
            if folder and len(self.configs) > 1:
                with together():
                    folder.write_manifest(identity, self.config)
            setup, trial = self.choose(setup, trials)
        loop = self.loop(setup)  # One that cannot fit is refused before it writes.
        if folder:
            with together(), timed("save"):
                # A resumed run's too: what is saved from now on is in today's format.
                folder.write_manifest(identity, setup.config)
                if not is_begun:
                    folder.write_inputs(setup.inputs)
        store: Store = folder or InMemory()
        networks = Networks(setup, loop.run(store, trial, None, deadline, self.task.scored))
        if folder:
            folder.remove("candidates")
        variants = {"variants": trials.entries()} if trials and trials.scores else {}
        results = self.results(networks) | variants | deadline.facts()
        return Run(identity, networks, store.history(), results, folder.path if folder else None)
