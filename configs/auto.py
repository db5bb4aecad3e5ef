"""Your own graph, without tuning. Boosted trees and up to four networks, blended on validation.

python -m ncgt_jax.train --config=configs/auto.py --config.data.nodes=nodes.csv \
    --config.data.edges=edges.csv --config.data.label_column=topic
"""

TRANSFORMER = """
transformer: It reads a node's columns, and the edges and known labels around it. |
model.architecture=context_transformer
"""
NO_LAYERS = """
no layers: The transformer's inputs go straight to its head, which overfits less. |
model.architecture=context_transformer model.layers=0
"""
GRAPH_BERT = """
model.architecture=graph_bert model.layers=1 model.hidden_size=32 model.mlp_size=32 model.heads=2
model.readout=target model.residual=context model.use_role=false model.use_labels=false
model.feature_norm=4 model.dropout=0.5 model.input_dropout=0.5 model.attention_dropout=0
train.optimizer=adam train.averaging=0 train.patience=0 train.schedule=constant
train.learning_rate=0.01 train.budget=0 train.max_steps=300 train.epochs=200
train.min_epoch_steps=10
"""
KEY_FEATURES = f"""
key features: Graph-Bert picks out the few features that matter, in a node and near it. |
{GRAPH_BERT} model.feature_gates=true model.own_share=0.3 model.encoder_weight=0.2
model.context_dropout=0.3 train.batch_size=512 train.weight_decay=0.002
"""
FEW_LABELS = f"""
few labels: Graph-Bert averages features near a node, and learns from unlabelled nodes too. |
{GRAPH_BERT} model.normalize=rows model.own_share=0.45 model.encoder_weight=0.02
model.context_dropout=0.6 train.batch_size=256 train.weight_decay=0.005 consistency.weight=4
"""


def get_config() -> dict:
    return {
        "context": {"method": "topological", "k": 23},
        "model": {
            "architecture": "context_transformer",
            "hidden_size": 48,
            "mlp_size": 96,
            "heads": 4,
            "layers": 3,
            "use_labels": True,
            "dropout": 0.15,
            "context_dropout": 0.05,
            "token_noise": 0.25,
            "label_dropout": 0.2,
        },
        "train": {
            "learner": "blend",
            "batch_size": 96,
            "min_epoch_steps": 30,
            "epochs": 28,
            "budget": 20,
            "patience": 12,
            "optimizer": "adamw",
            "learning_rate": 0.005,
            "schedule": "linear",
            "weight_decay": 0.1,
            "averaging": 0.99,
            "alternatives": [TRANSFORMER, NO_LAYERS, KEY_FEATURES, FEW_LABELS],
            "drop_losers": True,
        },
        "consistency": {"temperature": 0.3, "confidence": 0.3, "balance": 0.35, "ramp_steps": 80},
    }
