"""The settings of the optimizers that save memory: GaLore, APOLLO, BAdam and Adam-mini."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from tuneboard.config.fields import Count, Names, OnlyWith, Positive
from tuneboard.config.sections import Section
from tuneboard.messages import InputError

if TYPE_CHECKING:
    from tuneboard.config.schema import Settings

#: At most one of these is on.
LEAN_SWITCHES = ("use_galore", "use_apollo", "use_badam", "use_adam_mini")
ADAMW = ("adamw_torch", "adamw_torch_fused")
_OWN_WEIGHTS = OnlyWith("finetuning_type", ("full", "freeze"))
_GALORE = OnlyWith("use_galore", ("true",))
_APOLLO = OnlyWith("use_apollo", ("true",))
_BADAM = OnlyWith("use_badam", ("true",))
_BY_LAYER = OnlyWith("badam_mode", ("layer",))
_BY_RATIO = OnlyWith("badam_mode", ("ratio",))


class LeanOptimizerSection(Section):
    """Optimizers that keep less state than AdamW, and perhaps fewer gradients."""

    use_galore: Annotated[bool, _OWN_WEIGHTS] = False
    galore_target: Annotated[Names, Field(min_length=1), _GALORE] = ("all",)
    galore_rank: Annotated[Count, _GALORE] = 16
    galore_update_interval: Annotated[Count, _GALORE] = 200
    galore_scale: Annotated[Positive, _GALORE] = 2.0
    galore_proj_type: Annotated[Literal["std", "reverse_std", "right", "left", "full"], _GALORE] = "std"
    galore_layerwise: Annotated[bool, _GALORE] = False
    use_apollo: Annotated[bool, _OWN_WEIGHTS] = False
    apollo_target: Annotated[Names, Field(min_length=1), _APOLLO] = ("all",)
    apollo_rank: Annotated[Count, _APOLLO] = 16
    apollo_update_interval: Annotated[Count, _APOLLO] = 200
    apollo_scale: Annotated[Positive, _APOLLO] = 32.0
    apollo_proj: Annotated[Literal["svd", "random"], _APOLLO] = "random"
    apollo_proj_type: Annotated[Literal["std", "right", "left"], _APOLLO] = "std"
    apollo_scale_type: Annotated[Literal["channel", "tensor"], _APOLLO] = "channel"
    apollo_layerwise: Annotated[bool, _APOLLO] = False
    use_badam: Annotated[bool, _OWN_WEIGHTS] = False
    badam_mode: Annotated[Literal["layer", "ratio"], _BADAM] = "layer"
    badam_switch_mode: Annotated[Literal["ascending", "descending", "random", "fixed"], _BY_LAYER] = "ascending"
    #: Below 1, the first block stays.
    badam_switch_interval: Annotated[int, Field(ge=-1), _BY_LAYER] = 50
    badam_start_block: Annotated[Annotated[int, Field(ge=0)] | None, _BY_LAYER] = None
    badam_update_ratio: Annotated[float, Field(gt=0, le=1), _BY_RATIO] = 0.05
    badam_mask_mode: Annotated[Literal["adjacent", "scatter"], _BY_RATIO] = "adjacent"
    use_adam_mini: bool = False

    @property
    def lean_switch(self) -> str | None:
        """The name of the switch that is on."""
        return next((key for key in LEAN_SWITCHES if getattr(self, key)), None)

    @property
    def low_rank_method(self) -> str | None:
        """`galore` or `apollo`, which is also how their settings' names begin."""
        return "galore" if self.use_galore else "apollo" if self.use_apollo else None

    @property
    def updates_in_backward(self) -> bool:
        """Whether each weight is updated as soon as its gradient exists, which takes a step in one micro-batch."""
        return (self.use_galore and self.galore_layerwise) or (self.use_apollo and self.apollo_layerwise)


def check_lean_optimizer(settings: "Settings") -> None:
    """Refuse what the chosen optimizer cannot be combined with, whatever the back end."""
    switch, *others = [key for key in LEAN_SWITCHES if getattr(settings, key)] or [""]
    if not switch:
        return
    if others:
        raise InputError("method.excludes", key=switch, other=others[0])
    if settings.uses_adapter and not settings.use_adam_mini:
        raise InputError("setting.needs", key=switch, other="finetuning_type: full, freeze")
    takes_any_optim = settings.use_badam and settings.badam_mode == "layer"
    allowed = (*ADAMW, "adamw_8bit", "adafactor") if settings.use_galore else ADAMW
    if settings.optim not in allowed and not takes_any_optim:
        key = "badam_mode: ratio" if settings.use_badam else switch
        raise InputError("setting.needs", key=key, other=f"optim: {', '.join(allowed)}")


def lean_conflicts(settings: "Settings", sharded: bool, processes: int) -> dict[tuple[str, str], object]:
    """Return, for pairs of settings, whether the optimizer conflicts with how the run is executed."""
    layerwise, in_backward = f"{settings.low_rank_method}_layerwise", settings.updates_in_backward
    by_ratio, offloads = settings.use_badam and settings.badam_mode == "ratio", "optimizer" in settings.offload
    spread = "nnodes" if settings.nnodes > 1 else "num_processes" if settings.num_processes else "devices"
    return {
        ("backend", settings.lean_switch or ""): sharded and settings.lean_switch,
        (layerwise, spread): in_backward and processes > 1,
        # A step that overflows is repeated at a lower scale, which is too late once some weights have changed.
        (layerwise, "compute_type"): in_backward and settings.compute_type == "fp16",
        (layerwise, "offload"): in_backward and offloads,
        ("badam_mode", spread): by_ratio and processes > 1,
        ("use_badam", "offload"): settings.use_badam and offloads,
    }
