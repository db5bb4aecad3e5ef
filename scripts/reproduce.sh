#!/usr/bin/env bash
# Runs the sweeps behind docs/reproduction.md, and rewrites its tables. It resumes if stopped.
# Given a CSV file of Cora's titles and abstracts, it also runs the Sentence-BERT sweep.
set -euo pipefail
texts=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."

sweep() {
    python -m ncgt_jax.sweep "--config=configs/sweeps/${1%_binary}.py" "--workdir=sweeps/$1" "${@:2}"
    cp "sweeps/$1/results.csv" "docs/results/$1.csv"
}

part=(--config.train.num_seeds=3 "--only=context.k=5,10,30" "--only=context.m=2,5")
part+=(--only=context.metric=jaccard)
sweep ncgt_table2
sweep ncgt_table3 "${part[@]}"
sweep ncgt_table4 "${part[@]}"
sweep ncgt_table4_binary "${part[@]}" --config.data.transform=binary
sweep graph_bert_table2
for table in 3 4 5 6; do sweep "graph_bert_table$table" --only=data.source=cora; done
sweep graph_bert_depth --only=model.layers=1,2,5,10,50
sweep baselines --config.train.num_seeds=3
sweep kipf_gcn
if (($#)); then
    python scripts/cora_text_tables.py "$texts"
    sweep cora_text
fi
python scripts/reproduction_page.py
