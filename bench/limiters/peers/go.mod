module limiters

go 1.22
