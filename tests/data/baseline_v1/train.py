import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from pipeline.preprocessing import scale_features

patients = pd.read_csv("patients.csv")
X, y = patients[["age", "größe"]], patients["readmitted"]
X = scale_features(X)
X_train, X_test, y_train, y_test = train_test_split(
    X,
    y,
    test_size=0.2,  # a comment inside the reported lines
)
model = LogisticRegression().fit(X_train, y_train)
print(model.score(X_test, y_test))
