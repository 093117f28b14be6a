from sklearn.preprocessing import StandardScaler


def scale_features(größen):
    return StandardScaler().fit_transform(größen)  # a trailing comment
