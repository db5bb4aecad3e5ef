"""Your own graph. Five variants are trained, and validation keeps one.

python -m ncgt_jax.train --config=configs/custom.py --config.data.nodes=nodes.csv \
    --config.data.edges=edges.csv --config.data.label_column=topic
"""

MANY_LABELS = """
model.use_labels=true model.feature_gates=false model.input_dropout=0.4 model.dropout=0.3
model.own_share=0.2 train.weight_decay=0.0001 train.schedule=linear
"""
FEW_LABELS = """
model.encoder_weight=0.02 model.feature_gates=false model.normalize=rows
model.context_dropout=0.6 model.own_share=0.45 train.batch_size=256 train.weight_decay=0.005
consistency.weight=4
"""
WEAK_SIGNAL = """
model.encoder_weight=0 model.feature_gates=false model.normalize=columns+rows model.own_share=0.4
model.residual_size=32 model.feature_norm=1 train.schedule=linear
"""
STRUCTURE = """
model.use_role=true model.encoder_weight=1 model.feature_gates=false model.feature_norm=1
model.input_dropout=0.8 model.own_share=0.1
"""


def get_config() -> dict:
    return {
        "context": {"method": "topological", "k": 16},
        "model": {
            "layers": 1,
            "readout": "target",
            "residual": "context",
            "own_share": 0.3,
            "encoder_weight": 0.2,
            "use_role": False,
            "feature_norm": 4.0,
            "feature_gates": True,
            "input_dropout": 0.5,
            "context_dropout": 0.3,
            "attention_dropout": 0.0,
        },
        "train": {
            "batch_size": 512,
            "min_epoch_steps": 10,
            "max_steps": 300,
            "weight_decay": 0.002,
            "alternatives": [MANY_LABELS, FEW_LABELS, WEAK_SIGNAL, STRUCTURE],
        },
        "consistency": {"temperature": 0.3, "confidence": 0.3, "balance": 0.35, "ramp_steps": 80},
    }
