# date,region,product,units,price -> region,product,revenue
BEGIN { FS = ","; print "region,product,revenue" }
NR > 1 { printf "%s,%s,%.2f\n", $2, $3, $4 * $5 }
