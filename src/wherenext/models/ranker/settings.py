"""The ranker's settings."""

from pydantic import Field, field_validator

from wherenext.models.ranker.features import GROUPS
from wherenext.models.ranker.forest import MOST_LEAVES
from wherenext.models.settings import MAX_DIM, Settings

_OPTIONAL_GROUPS = [group for group in GROUPS if group != "context"]


class RankerSettings(Settings):
    queries: int = Field(80_000, ge=1, le=300_000, description="most past check-ins that are replayed to learn from")
    networks: int = Field(2, ge=0, le=16, description="networks whose mean score the trees start from")
    epochs: int = Field(10, ge=1, le=1000, description="passes of each network over the replayed check-ins")
    decay: float = Field(0.8, ge=0, le=100, description="weight decay of the networks over one epoch")
    trees: int = Field(50, ge=0, le=10_000, description="most trees in each of the four forests")
    leaves: int = Field(32, ge=2, le=MOST_LEAVES, description="most leaves in a tree")
    learning_rate: float = Field(0.1, gt=0, le=1, description="share of each tree's step that is taken")
    feature_share: float = Field(0.3, gt=0, le=1, description="share of the features that each tree may read")
    reg: float = Field(100, ge=0, description="penalty on the square of a leaf's value")
    dim: int = Field(16, ge=1, le=MAX_DIM, description="length of the vectors of MEAP-T and LTSCR")
    without: str = Field("", description=f"groups of features to leave out, joined by +: {', '.join(_OPTIONAL_GROUPS)}")

    @property
    def left_out(self) -> list[str]:
        return self.without.split("+")

    @property
    def is_social(self) -> bool:
        return "social" not in self.left_out

    @field_validator("without")
    @classmethod
    def _names_groups(cls, text: str) -> str:
        if text and not set(text.split("+")) <= set(_OPTIONAL_GROUPS):
            raise ValueError(f"choose from {', '.join(_OPTIONAL_GROUPS)}, joined by +")
        return text
