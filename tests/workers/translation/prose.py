"""Model-written sentences, from which the tests learn a vocabulary of ordinary words."""

ENGLISH = """A dog runs on the beach.
Two children are playing in the snow.
A woman is not wearing a hat.
A man in a blue shirt is riding a bicycle down the street.
The girl holds a woman's hand.
A man is fishing in a field of flowers.
Three people sit in a café in Paris.
A boy watches TV with Anna.
A sign says "open" near the red car.
The man sells five apples and 3 pears.
Four women wait for the bus in Paris.""".splitlines()

GERMAN = """Ein Hund rennt am Strand.
Zwei Kinder spielen im Schnee.
Eine Frau trägt keinen Hut.
Ein Mann in einem blauen Hemd fährt auf der Straße Fahrrad.
Drei Leute sitzen in einem Café.
Auf dem Schild steht „offen“.
Der Mann verkauft fünf Äpfel und vier Birnen.""".splitlines()
