"""Revenue per month and region: sales.csv -> monthly.csv, monthly.xlsx and monthly.png"""
import pandas as pd  # type: ignore

sales = pd.read_csv("sales.csv", parse_dates=["date"])
sales["month"] = sales["date"].dt.strftime("%Y-%m")
sales["revenue"] = sales["units"] * sales["price"]
monthly = sales.groupby(["month", "region"])["revenue"].sum().unstack(fill_value=0).round(2)

monthly.to_csv("monthly.csv")
monthly.to_excel("monthly.xlsx")
chart = monthly.plot.bar(stacked=True, title="Revenue per month")
chart.figure.savefig("monthly.png", bbox_inches="tight")
