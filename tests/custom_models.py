"""Models as users write them, with no thought for ablate.

Select one with `model=custom model._target_=tests.custom_models.NAME`. All but
`TokenTransformer` suit the 1x8x8 digits; that one takes the rows of `token_rows`.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


class TutorialCNN(nn.Module):
    """No constructor arguments, `F.relu`, one pool module used twice, and `.view`."""

    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6, 3, padding=1)
        self.pool = nn.MaxPool2d(2, 2)
        self.conv2 = nn.Conv2d(6, 16, 3, padding=1)
        self.fc1 = nn.Linear(16 * 2 * 2, 48)
        self.fc2 = nn.Linear(48, 24)
        self.fc3 = nn.Linear(24, 10)

    def forward(self, x):
        x = self.pool(F.relu(self.conv1(x)))
        x = self.pool(F.relu(self.conv2(x)))
        x = x.view(-1, 16 * 2 * 2)
        x = F.relu(self.fc1(x))
        x = F.relu(self.fc2(x))
        return self.fc3(x)


class RowLSTM(nn.Module):
    """Reads an image row by row, with dropout between its two recurrent layers."""

    def __init__(self, input_shape, num_classes, width=24):
        super().__init__()
        self.lstm = nn.LSTM(input_shape[-1], width, num_layers=2, dropout=0.2, batch_first=True)
        self.head = nn.Linear(width, num_classes)

    def forward(self, x):
        steps, _ = self.lstm(x.reshape(len(x), -1, x.shape[-1]))
        return self.head(steps[:, -1])


class TokenTransformer(nn.Module):
    """Integer tokens, and torch's encoder layers with their default dropout of 0.1."""

    def __init__(self, vocab_size, input_shape, num_classes, width=16):
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, width)
        self.position = nn.Parameter(torch.zeros(input_shape[0], width))
        layer = nn.TransformerEncoderLayer(width, 2, 2 * width, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(width, num_classes)

    def forward(self, tokens):
        return self.head(self.encoder(self.embedding(tokens) + self.position).mean(1))


class RegularizedMLP(nn.Module):
    """Brings its own BatchNorm and dropout."""

    def __init__(self, in_features, out_features, width=32, p=0.3):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Flatten(),
            nn.Linear(in_features, width),
            nn.BatchNorm1d(width),
            nn.ReLU(inplace=True),
            nn.Dropout(p),
            nn.Linear(width, out_features),
        )

    def forward(self, x):
        return self.layers(x)


def token_rows(rows=300, length=8, vocabulary=12):
    """Tokens, and whether token 1 occurs among them."""
    tokens = np.random.default_rng(0).integers(vocabulary, size=(rows, length))
    return tokens, (tokens == 1).any(axis=1).astype(np.int64)


class Convolves(nn.Conv2d):
    def __init__(self):
        super().__init__(1, 10, 8)

    def forward(self, inputs):
        return super().forward(inputs).flatten(1)
