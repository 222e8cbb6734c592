// bench/programs/build.c has the definition.

package main

const buildTargets, buildSources, buildDependencies = 5000, 100, 3

func makeTarget(target int, outputOf func(target int) int) int {
	inputs := target
	for k := 0; k < buildDependencies && target >= buildSources; k++ {
		inputs += outputOf(random(target*buildDependencies+k, target))
	}
	return int(churn(uint64(inputs), 50))
}

func build(expected []int) {
	futures := make([]future, buildTargets)
	awaitOutput := func(target int) int {
		futures[target].ready.Wait()
		return futures[target].value
	}
	for i := range futures {
		f := &futures[i]
		f.ready.Add(1)
		go func() { f.value = makeTarget(i, awaitOutput); f.ready.Done() }()
	}
	for i, output := range expected {
		check(awaitOutput(i) == output, "build")
	}
}

func runBuild(n int) {
	expected := make([]int, buildTargets)
	for i := range expected {
		expected[i] = makeTarget(i, func(target int) int { return expected[target] })
	}
	start := startWatch()
	for range n {
		build(expected)
	}
	reportMilliseconds(start)
}
