"""SHA-256 sums of the published files."""

# Of citeseer.content and citeseer.cites: copies of the archive around them differ.
CITESEER_SHA256 = (
    "de4a3ca98626d77193f27af5c976b981a56080e6273c4e1c05764a95d2143ff8",
    "cd9730630eaaa745058c2cd2cce6b9afb79ca71278a479aebec55f4cf5eb7f30",
)
PLANETOID_SHA256 = {
    "cora": {
        "allx": "9419ba2f26f5c35243db64aba110e0f35a04851609e0dc5433450676ca6b8543",
        "ally": "2b998f5cc7fedc86e7f97ca2498f47a1ffc1462c29e2d578b23bf3f62b6e7d71",
        "graph": "58f13302f39dde8852dad6fe6d15b89b077b6d7f837626bce671ef80344b383d",
        "test.index": "297ce89af2b51a6a194181c7dbe1796c6a1cf9cd9349a88383b1b1e227867875",
        "tx": "b9afbaa4a400df991f6f02ef677e1e44da55ffc04801fd02f9e673987829226a",
        "ty": "41f5ac76596a1699cc33f53084a2419e92961c42bb75f36fc38e616d348532ad",
        "y": "94465c14eb53e04ca262198dcbb2521ee8af60fb3f3d546cd6ca24a511b0e7d1",
    },
    "citeseer": {
        "allx": "2ac30345d95c9ec933a817ee0bdd6a5f077f8c184a20e696910192d534414668",
        "ally": "f704b2d986dde6c2669934de1f3ae5696a6cf9455c0f6b2646a2d135ea0a1c95",
        "graph": "d79a4ef9d3e7169aee8946145f6b7306e35bc79bffad26346cfb94e10e9912a7",
        "test.index": "2af990671580b6b2df5d158d1038f8292e30c9cd821b5453f399659b25b723d4",
        "tx": "539a8906a2da97628d212f2fdd668c109a8b3f0d36574b59e5d3fd5b5303da21",
        "ty": "55e5bd1ba1e733a04598753ad1a8d57957f4b8f89e74519f41f4f4938767e4ce",
        "y": "8ba87e515d8e3ee3cf52f6d2c5b86aa73f11ecad825a808455209ec26cd54924",
    },
}
# Of the text inside each .csv.gz. No checksum is known for the archive or for raw/node-feat.
ARXIV_SHA256 = {
    "raw/node-label": ("7d16a4e399d6f89d2204735ca01e8e4667efae291ab154b56c2bd9110c47767c"),
    "raw/num-edge-list": ("368cb26d23f5198608a892f80a11916eae771aa8373394a155dbd0dac776d553"),
    "raw/num-node-list": ("2fdf1deb064205c1a857f3ec062ceaa7862ccedb347d11434ffb704332b41dd3"),
    "split/time/train": ("0d51d5618490311856262eb9902fd6952cdc87701cdd6854d71e96905275b4da"),
    "split/time/valid": ("8e1c348de86658fb01892fbbdfd9a12f70fb23601de3f580e2419b4c3fd09c4e"),
    "split/time/test": ("da90637c4a701d967ce823f633a958ea75e1c8e0b15885ffe819ed56ff5e13b7"),
    "mapping/nodeidx2paperid": ("e25c4efee77d7f02d6e9f27dbfda7aa14df6fae257f1328faf35bf00312dc431"),
    "mapping/labelidx2arxivcategeory": (
        "83bf2b51bf1f41700a5a2916a3f708e292628dcbbd3d9608a8751d2287f5d094"
    ),
}
