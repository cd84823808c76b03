# The paper's base model (Table 3, first row). The defaults of every key are its recipe.
data: {name: wmt14-en-de, source: en, target: de}
train: {average_last: 5}
