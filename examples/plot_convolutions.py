"""
A convolutional network under a CRF
===================================

Read handwritten words with a small convolutional network, which sees one letter at a time. It is
trained twice: by the cross entropy of each letter, and by the likelihood of each word under
:class:`skstruct.torch.CRF`, which also learns which letters follow which.

Rob Kassel collected the words, and Ben Taskar selected them, rasterised them and removed their
capital first letters. They are read from ``$SKSTRUCT_DATA/ocr``, or else downloaded from
https://ai.stanford.edu/~btaskar/ocr/letter.data.gz
"""

import os
from string import ascii_lowercase

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from skstruct.datasets import fetch_ocr
from skstruct.torch import CRF

ocr = fetch_ocr(data_home=os.environ.get("SKSTRUCT_DATA"))
words = [torch.tensor(word, dtype=torch.float32).view(-1, 1, 16, 8) for word in ocr.data]
spellings = [torch.tensor([ascii_lowercase.index(c) for c in word]) for word in ocr.target]
train, test = np.flatnonzero(ocr.groups == 1), np.flatnonzero(ocr.groups != 1)


def make_network():
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(256, 128), nn.ReLU(), nn.Dropout(0.5), nn.Linear(128, 26)),
    )


def read(network, batch):
    """Return the (words, length, 26) scores of some words, and their tags, padded with -100."""
    scores = network(torch.cat([words[i] for i in batch])).split([len(words[i]) for i in batch])
    tags = pad_sequence([spellings[i] for i in batch], batch_first=True, padding_value=-100)
    return pad_sequence(scores, batch_first=True), tags


def fit_and_predict(has_crf):
    """Train on one fold of the words, and return the letters found in the nine others."""
    torch.manual_seed(0)
    network, crf = make_network(), CRF(26, batch_first=True)
    groups = [{"params": network.parameters()}, {"params": crf.parameters(), "lr": 0.03}]
    optimizer = torch.optim.Adam(groups, lr=0.003)
    for _ in range(30):
        for batch in np.array_split(train[torch.randperm(len(train))], 22):
            scores, tags = read(network, batch)
            if has_crf:
                loss = -crf(scores, tags, mask=tags != -100, reduction="token_mean")
            else:
                loss = nn.functional.cross_entropy(scores.transpose(1, 2), tags)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    with torch.no_grad():
        scores, tags = read(network.eval(), test)
    mask = tags != -100
    return np.concatenate(crf.decode(scores, mask)) if has_crf else scores[mask].argmax(1).numpy()


truth = torch.cat([spellings[i] for i in test]).numpy()
alone, joined = fit_and_predict(has_crf=False), fit_and_predict(has_crf=True)
print(f"Cross entropy: error {np.mean(alone != truth):.3f}")
print(f"CRF: error {np.mean(joined != truth):.3f}")

# Show some of the words that the network alone gets wrong.
ends = np.cumsum([len(words[i]) for i in test])
readings = zip(test, *(np.split(letters, ends) for letters in (truth, alone, joined)))
wrong = [(word, one, other) for word, true, one, other in readings if (one != true).any()]
_, axes = plt.subplots(2, 3, figsize=(9, 3.2), layout="constrained")
for ax, (word, *found) in zip(axes.flat, wrong[:: len(wrong) // axes.size]):
    one, other = ("".join(ascii_lowercase[letter] for letter in letters) for letters in found)
    ax.imshow(np.hstack(words[word][:, 0].numpy()), cmap="gray_r")
    ax.set(title=f"alone: {one}\nwith the CRF: {other}", xticks=[], yticks=[])
plt.show()
