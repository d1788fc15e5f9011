# Turns one-line TOML values into make assignments: `k = ["a", "b"]` under `[s.t]` gives
# `s.t.k:=a^b`. make's $(shell) joins lines with spaces, so ^ stands for a space in a value.
{ sub(/\r$/, "") }
/^\[/ { prefix = substr($1, 2, length($1) - 2) "."; next }
$2 == "=" && $1 != "summary" {
    value = substr($0, index($0, "=") + 2)
    gsub(/[][",]/, "", value)
    gsub(/ +/, "^", value)
    print prefix $1 ":=" value
}
