"""A reward model as training sees it: a batch in, and for each trained token the reward of the text up to it."""

import numpy as np
import torch
from torch import Tensor, nn

from tuneboard.data.batch import Batch
from tuneboard.data.tokens import Tokens
from tuneboard.model import attention, reward
from tuneboard.model.loading import unwrap
from tuneboard.model.scorer import Scorer


class RewardScorer(Scorer):
    @property
    def head(self) -> nn.Module:
        return unwrap(self.model).get_submodule(reward.HEAD)

    def forward(self, batch: Batch, pack: attention.Pack | None = None) -> Tensor:
        # The classifier's own forward would keep one reward for a whole pack.
        with self.autocast():
            hidden = unwrap(self.model).base_model(**self.model_inputs(batch, pack)).last_hidden_state
            values = self.head(hidden).squeeze(-1).float()
        return self.pooled(values, batch)

    def pooled(self, values: Tensor, batch: Batch) -> Tensor:
        """From the head's value at each of the batch's places, to the reward at each trained token."""
        pairs = zip(batch.unpack(values), batch.sequences, strict=True)
        return torch.cat([own[self._pooled_places(tokens)] for own, tokens in pairs])

    @torch.no_grad()
    def plain_output(self, tokens: Tokens) -> Tensor:
        ids = torch.from_numpy(tokens.ids).long().to(self.device)
        values: list[Tensor] = []
        self.use_own_attention()
        hook = self.head.register_forward_hook(lambda _, __, output: values.append(output))
        with self.autocast(), self.fast_layers.set_aside(), hook:
            whole = self.model(input_ids=ids[None], use_cache=False).logits[0]
        return torch.cat([values[0][0, self._pooled_places(tokens)[:-1], 0], whole]).float()

    def _pooled_places(self, tokens: Tokens) -> Tensor:
        """transformers reads a reward at the last token that is not the padding one, which may also end a turn."""
        counts = tokens.ids != getattr(self.config, "pad_token_id", None)
        places = np.maximum.accumulate(np.arange(len(tokens)) * counts)
        return torch.from_numpy(places[tokens.trained]).to(self.device)
