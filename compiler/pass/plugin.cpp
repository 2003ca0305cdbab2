// The plugin's entry point, and the order of its steps.
//
// Objects are compiled without vectorising or unrolling. At link time this is the whole pipeline:
// LLVM simplifies and inlines, loops are split, LLVM vectorises, and only then are the accesses
// that remain given their checks. So the optimiser sees the program as it was written.
#include "analysis/allocations.h"
#include "cpu.h"
#include "cxx.h"
#include "loops/columns.h"
#include "loops/split.h"
#include "oblivious/addresses.h"
#include "oblivious/fields.h"
#include "placement/annotations.h"
#include "placement/plan.h"
#include "rewrite/rewriter.h"

#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#if __has_include(<llvm/Plugins/PassPlugin.h>)
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

namespace ringfort {

namespace {

SmallVector<Function *> definitions(Module &module) {
    const auto instrumented = [](const Function &function) {
        return !function.isDeclaration() && !function.hasFnAttribute(Attribute::Naked);
    };
    return to_vector(make_pointer_range(make_filter_range(module, instrumented)));
}

class Link {
  public:
    Link(Module &module, Request request, PassBuilder &passes, ModuleAnalysisManager &analyses)
        : module(module), program(module, std::move(request)), runtime(program), passes(passes),
          analyses(analyses) {}

    void run() {
        const OptimizationLevel level =
            program.request.level > 2 ? OptimizationLevel::O3 : OptimizationLevel::O2;
        constexpr ThinOrFullLTOPhase phase = ThinOrFullLTOPhase::ThinLTOPostLink;

        readAnnotations(program, runtime);
        installStandIns(program);
        Allocations(program).checkAnnotations();
        optimise(parse<ModulePassManager>("globaldce"));
        if (program.meetsStores()) {
            for (Function *function : definitions(module)) {
                hoistAssemblyLoads(*function);
            }
        }
        simplify(passes.buildModuleSimplificationPipeline(level, phase));
        if (program.meetsStores()) {
            addStubs(program, runtime);
        }
        // A library cannot hold translations, since the slots are the program's.
        if (!program.stores.empty() && program.enables("loops")) {
            split();
        }
        optimise(passes.buildModuleOptimizationPipeline(level, phase));
        if (program.meetsStores()) {
            instrument();
        }
        writePlan(program, runtime);
        if (verifyModule(module, &errs())) {
            report_fatal_error("ringfort: the pass wrote invalid code, which is a bug in Ringfort");
        }
    }

  private:
    template <class Manager> Manager parse(StringRef pipeline) {
        Manager manager;
        cantFail(passes.parsePassPipeline(manager, pipeline));
        return manager;
    }

    void optimise(ModulePassManager pipeline) {
        analyses.invalidate(module, PreservedAnalyses::none());
        pipeline.run(module, analyses);
    }

    FunctionAnalysisManager &functionAnalyses() {
        return analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager();
    }

    void simplify(ModulePassManager pipeline) {
        if (program.obliviousStores() == 0) {
            optimise(std::move(pipeline));
            return;
        }
        const auto forEachNest = [&](function_ref<void(const LoopInfo &)> work) {
            for (Function *function : definitions(module)) {
                work(LoopInfo(DominatorTree(*function)));
            }
        };
        {
            const PointsTo pointsTo(program);
            forEachNest([&](const LoopInfo &loops) { keepRolled(loops, program, pointsTo); });
        }
        optimise(std::move(pipeline));
        forEachNest(allowUnrolling);
    }

    void hideOffsets(ArrayRef<Function *> functions, PointsTo &pointsTo) {
        analyses.invalidate(module, PreservedAnalyses::none());
        for (Function *function : functions) {
            if (program.enables("sharing")) {
                mergeFields(*function, program, pointsTo,
                            functionAnalyses().getResult<AAManager>(*function));
            }
            pinAddresses(*function, program, pointsTo);
        }
    }

    void split() {
        FunctionAnalysisManager &functions = functionAnalyses();
        auto tidy = parse<FunctionPassManager>(
            "early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop(indvars),adce");
        PointsTo pointsTo(program);
        const Effects effects(program, pointsTo);
        for (Function *function : definitions(module)) {
            if (function->hasOptNone() || function->hasMinSize()) {
                continue;
            }
            bool changed = splitLoops(*function, program, runtime, pointsTo, effects, functions);
            changed |= copyColumnLoops(*function, program, runtime, pointsTo, functions);
            keepCheckedLoopsScalar(functions.getResult<LoopAnalysis>(*function), pointsTo);
            if (changed) {
                tidy.run(*function, functions);
            }
        }
    }

    void instrument() {
        const SmallVector<Function *> functions = definitions(module);
        for (Function *function : functions) {
            EliminateUnreachableBlocks(*function);
        }
        PointsTo pointsTo(program);
        if (program.obliviousStores() != 0) {
            hideOffsets(functions, pointsTo);
        }
        const Effects effects(program, pointsTo);
        Rewriter rewriter{program, runtime, pointsTo, {}};
        for (Function *function : functions) {
            expandUnusual(rewriter, *function);
            guardJumps(rewriter, *function);
        }
        guardCalls(rewriter, functions);
        for (Function *function : functions) {
            checkAccesses(rewriter, effects, *function);
        }
        lowerWindows(program, runtime);
        lowerScopes(program, runtime);
        confirmExtents(program, runtime);
        report(rewriter);
    }

    void report(const Rewriter &rewriter) const {
        for (const std::string &error : rewriter.pointsTo.errors) {
            program.error(error);
        }
        for (const std::string &note : rewriter.pointsTo.keptPlain) {
            program.warn("note: " + note);
        }
        // In a library every pointer may be a store pointer, so the list would be of every call.
        if (!rewriter.uncovered.empty() &&
            (!program.isLibrary() || program.request.report == Report::All)) {
            std::string list;
            for (const auto &[name, place] : rewriter.uncovered) {
                list.append("\n  ").append(name).append(", in ").append(place);
            }
            program.warn("note: these are not covered, and will stop the program if they are given "
                         "a store pointer:" +
                         list);
        }
        if (program.request.report == Report::All) {
            const Statistics &counts = program.statistics;
            program.warn(Twine(counts.checked) + " of " + Twine(counts.accesses) +
                         " accesses may be to a store, and share " + Twine(counts.checks) +
                         " checks; " + Twine(counts.loops) + " loops split; " +
                         Twine(counts.wrapped) + " calls wrapped");
        }
    }

    Module &module;
    Program program;
    Runtime runtime;
    PassBuilder &passes;
    ModuleAnalysisManager &analyses;
};

void fail(Module &module, Error error) {
    module.getContext().emitError("ringfort: " + toString(std::move(error)));
}

struct LinkPass : PassInfoMixin<LinkPass> {
    explicit LinkPass(PassBuilder &passes) : passes(&passes) {}

    PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) const {
        if (Expected<Request> request = takeRequest(module)) {
            Link(module, std::move(*request), *passes, analyses).run();
        } else {
            fail(module, request.takeError());
        }
        return PreservedAnalyses::none();
    }
    static bool isRequired() {
        return true;
    }

    PassBuilder *passes;
};

struct CompilePass : PassInfoMixin<CompilePass> {
    static PreservedAnalyses run(Module &module, ModuleAnalysisManager & /*analyses*/) {
        separateFromLibrary(module);
        if (Error error = joinErrors(checkExtensions(module), markObject(module))) {
            fail(module, std::move(error));
        }
        return PreservedAnalyses::none();
    }
    static bool isRequired() {
        return true;
    }
};

void registerPasses(PassBuilder &passes) {
    passes.registerPipelineStartEPCallback(
        [](ModulePassManager &manager, auto...) { manager.addPass(CompilePass()); });
    passes.registerPipelineParsingCallback(
        [&](StringRef name, ModulePassManager &manager, auto...) {
            if (name == "ringfort") {
                manager.addPass(LinkPass(passes));
            }
            return name == "ringfort";
        });
}

} // namespace

} // namespace ringfort

extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
    llvm::PassPluginLibraryInfo info{};
    info.APIVersion = LLVM_PLUGIN_API_VERSION;
    info.PluginName = "ringfort";
    info.PluginVersion = "1";
    info.RegisterPassBuilderCallbacks = ringfort::registerPasses;
    return info;
}
