# The paper's base model (Table 3, first row). The defaults of every key are its recipe; data.train is yours to give.
data: {source: en, target: de}
train: {average_last: 5}
