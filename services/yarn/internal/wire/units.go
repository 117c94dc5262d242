package wire

import (
	"math"
	"math/big"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

// units are those that Hadoop lets a custom resource have.
var units = map[string]*big.Rat{
	"p": big.NewRat(1, 1e12), "n": big.NewRat(1, 1e9), "u": big.NewRat(1, 1e6), "m": big.NewRat(1, 1e3),
	"k": big.NewRat(1e3, 1), "M": big.NewRat(1e6, 1), "G": big.NewRat(1e9, 1), "T": big.NewRat(1e12, 1), "P": big.NewRat(1e15, 1),
	"Ki": big.NewRat(1<<10, 1), "Mi": big.NewRat(1<<20, 1), "Gi": big.NewRat(1<<30, 1), "Ti": big.NewRat(1<<40, 1), "Pi": big.NewRat(1<<50, 1),
}

// count returns an amount with no unit, rounded up. One that is too large stays too large for any node.
func count(amount *hadooppb.Resource_Amount) int64 {
	unit := units[amount.GetUnits()]
	if unit == nil || amount.GetValue() < 0 { // which the cluster refuses
		return amount.GetValue()
	}
	n := big.NewInt(amount.GetValue())
	n.Mul(n, unit.Num()).Add(n, unit.Denom()).Sub(n, big.NewInt(1)).Div(n, unit.Denom())
	if !n.IsInt64() {
		return math.MaxInt64
	}
	return n.Int64()
}
