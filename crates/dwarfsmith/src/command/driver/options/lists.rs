//! The options of `clang -cc1`, in versions 14 to 22, by what becomes of them.
//!
//! A list has patterns, with white space between them. A pattern that ends in `*` or `=` matches
//! the start of an option, and any other the whole of it. `-name value` is matched as `-name=value`.

/// The options whose value is the next word even if that begins with `-`.
pub(super) const TAKING_ANY_WORD: &str = "
    -aux-target-feature -D -dependency-file -dumpdir -dwarf-debug-flags -header-include-file -I
    -include -isystem -main-file-name -mllvm -MQ -MT -o -plugin-arg-* -record-command-line
    -target-feature -U";

/// These concern the language, the search for files, and messages.
pub(super) const FOR_FRONT_END: &str = "
    -add-plugin= -aux-t* -building-pch-with-obj -C -c-isystem* -CC -cc1 -chain-include= -cl-*
    -clear-ast-before-backend -complex-range= -cuid= -cxx-isystem* -D* -darwin-target-variant-*
    -dD -dE -dependency-* -detailed-preprocessing-record -dI -diagnostic-log-file= -disable-free
    -disable-objc-default-synthesize-properties -disable-pragma-debug-crash -dM -dumpdir=
    --embed-dir= -enable-trivial-auto-var-init-zero-knowing-it-will-be-removed-from-clang -F*
    -faccess-control -faddress-space-map-mangling= -faligned-alloc* -fallow-*
    -faltivec-src-compat= -fansi-escape-codes -fapinotes* -fapple-* -fapplication-extension
    -fasm-blocks -fassum* -fatomic-* -fbfloat16-excess-precision= -fbitfield-type-align
    -fblocks* -fborland-extensions -fbracket-depth* -fbuild-session-timestamp= -fbuiltin*
    -fc++-* -fcaret-diagnostics* -fcf-runtime-abi= -fchar8_t -fcheck-new -fclang-abi-compat=
    -fcolor-diagnostics -fcomment-block-commands=
    -fcompatibility-qualified-id-block-type-checking -fcomplete-member-pointers
    -fcomplex-arithmetic= -fconcept* -fconst* -fconvergent-functions -fcoro* -fcuda-* -fcx-*
    -fcxx-* -fdebug-pass-manager -fdeclare-opencl-builtins -fdeclspec -fdefer-ts
    -fdefine-target-os-macros -fdelayed-template-parsing -fdepfile-entry= -fdeprecated-macro
    -fdiagnostics-* -fdigraphs -fdirectives-only -fdisable-module-hash -fdllexport-inlines
    -fdollars-in-identifiers -fdouble-square-bracket-attributes -fdump-* -felide-*
    -femit-all-decls -fencode-extended-block-signature -ferror-limit=
    -fexperimental-bounds-safety -fexperimental-late-parse-attributes -fexperimental-library
    -fexperimental-lifetime-safety* -fexperimental-max-bitint-width=
    -fexperimental-modules-reduced-bmi -fexperimental-new-constant-interpreter
    -fexperimental-openacc-macro-override= -fextend-arguments= -ffile-reproducible -ffixed-point
    -ffloat16-excess-precision= -fforce-check-cxx20-modules-input-files -fforce-enable-int128
    -ffp-eval-method= -ffreestanding -ffuchsia-api-level= -fgnu* -fgpu-*
    -fheinous-gnu-extensions -fhip-* -fimplicit-module* -finclude-default-header
    -finitial-counter-value= -fkeep-system-includes -fknr-functions -flax-vector-conversions=
    -fmacro-* -fmath-* -fmatrix-memory-layout= -fmax-t* -fmessage-length= -fminimize-whitespace
    -fmodule* -fms-compatibility* -fms-define-stdc -fms-extensions -fms-layout-compatibility=
    -fms-memptr-rep= -fms-volatile -fnamed-loops -fnative-* -fnew-* -fnoopenmp-* -fobjc-*
    -foffload-* -fopenacc -fopenmp* -foperator-* -foverride-record-layout= -fpack-struct=
    -fpadding-on-unsigned-fixed-point -fparse-all-comments -fpascal-strings -fpch-* -fprebuilt-*
    -fprotect-parens -frandomize-layout-seed* -fraw-string-literals -frecovery-ast*
    -frelaxed-template-template-args -fretain-comments-from-system-headers -frewrite-* -frtti*
    -fsafe-buffer-usage-suggestions -fshort-enums -fshow-* -fsigned-* -fsized-deallocation
    -fskip-odr-check-in-gmf -fspell-checking* -fstrict-* -fswift-version-independent-apinotes
    -fsycl-is-host -fsystem-module -ftabstop= -ftemp* -fthreadsafe-statics -ftime-* -ftrigraphs
    -fuse-line-directives -fvalidate-* -fwchar* -fxl-pragma-pack -fzos-extensions -fzvector
    --gpu-max-threads-per-block= -gpulibc -H -header-include-* --hipstdpar* -I*
    -iapinotes-modules* -idirafter* -iframework* -imacros* -include* -index-header-map
    -internal-* -iprefix* -iquote* -isys* -ivfsoverlay* -iwith* -load= -main-file-name=
    -malign-double -mdouble= -MG -mlong-double-* -mms-bitfields -module-dependency-dir=
    -module-file-deps -MP -MQ* -MT* -MV -mvscale-* -nobuiltininc -nogpulib* -nostd* -o=
    -objc-isystem* -objcxx-isystem* --offload* -opt-record-* -P -pch-through-* -pedantic*
    -plugin-arg-* -print-stats -pthread -R* -relocatable-pch -remap-file= -resource-dir=
    -round-trip-args -serialize-diagnostic-file= --show-includes -source-date-epoch=
    -static-define -static-libclosure -stats-file* -std= -stdlib= -sycl-std= -sys-header-deps
    --system-header-prefix= -target-linker-version= -target-sdk-version= -traditional-cpp -U*
    -undef -unwindlib= -v -verify* -vfsoverlay* -vtordisp-mode= -w -W*
    --warning-suppression-mappings= -working-directory=";

/// These change the IR, where the importer obeys or refuses what they ask.
pub(super) const CARRIED_BY_IR: &str = "
    -coverage-* -debug-forward-template-params -debug-info-kind= -debug-info-macro*
    -default-function-attr= --dependent-lib= -disable-lifetime-markers -disable-llvm-*
    -disable-noundef-analysis -disable-O0-optnone -disable-red-zone -discard-value-names
    -dump-coverage-mapping -dwarf-debug-flags= -dwarf-explicit-import -dwarf-ext-refs
    -enable-noundef-analysis -faapcs-bitfield-* -falloc-token-*
    -fapply-global-visibility-to-externs -fapprox-func -fauto-import -fautolink -fcf-protection*
    -fcommon -fcoverage-* -fctor-dtor-return-this -fdebug-compilation-dir= -fdebug-prefix-map=
    -fdebug-info-for-profiling
    -fdefault-calling-conv= -fdelete-null-pointer-checks -fdenormal-fp-math*
    -fdevirtualize-speculatively -fdirect-access-external-data -fdisable-block-signature-string
    -feliminate-unused-debug-types -fembed-bitcode=off -fembed-offload-object= -fenable-matrix
    -fescaping-block-tail-calls -fexceptions -fexperimental-assignment-tracking*
    -fexperimental-loop-fusion -fexperimental-new-pass-manager -fexperimental-omit-vtable-rtti
    -fexperimental-relative-c++-abi-vtables -fexperimental-strict-floating-point
    -fextend-variable-liveness* -fexternc-nounwind -ffast-math -ffine-grained-bitfield-accesses
    -ffinite-* -fforbid-guard-variables -fforce-emit-vtables -ffp-contract=
    -ffp-exception-behavior= -fhalf-no-semantic-interposition -fignore-exceptions -finline*
    -finstrument-function* -fjump-tables -fkeep-persistent-storage-variables
    -fkeep-static-consts -flegacy-pass-manager -floop-interchange -fmcdc-* -fmemory-profile*
    -fmerge-* -foptimize-sibling-calls -forder-file-instrumentation -fpass-*
    -fpatchable-function-entry* -fpcc-struct-return -fplt -fpreserve-vec3-type -fprofile-*
    -freciprocal-math -freg-struct-return -fregister-global-dtors-with-atexit -freroll-loops
    -frounding-math -fsample-profile-use-profi -fsanitize* -fsemantic-interposition
    -fsplit-lto-unit -fsplit-stack -fstack-clash-protection -ftest-coverage -ftls-model= -ftrap*
    -ftrivial-auto-var-init* -ftype-visibility* -function-alignment=
    -funique-internal-linkage-names -funique-source-file-identifier= -funroll-loops
    -funsafe-math-optimizations -funwind-tables= -fuse-ctor-homing -fuse-cxa-atexit
    -fuse-register-sized-bitfield-access -fveclib= -fvisibility* -fwrapv* -fwritable-strings
    -fxray-* -fzero-call-used-regs= -gcolumn-info -ggnu-pubnames -ginline-line-tables
    -gkey-instructions -gembed-source -gomit-unreferenced-methods -gsimple-template-names= -gsrc-hash=
    -gstructor-decl-linkage-names -gtemplate-alias --linker-option= -mbranch-protection-pauth-lr
    -mbranch-target-enforce -mcmodel= -mconstructor-aliases -mdisable-tail-calls -menable-*
    -mfentry -mfloat-abi= -mfmv -mframe-pointer= -mfunction-return= -mguarded-control-stack
    -mindirect-branch-cs-prefix -mlarge-data-threshold= -mlink-* -moutline-atomics
    -mprefer-vector-width= -mreassociate -mrecip* -mregparm= -mrtd -msign-return-address*
    -mskip-rax-setup -msoft-float -mspeculative-load-hardening -mstack-* -mstackrealign
    -mtls-direct-seg-refs -new-struct-path-tbaa -no-implicit-float -O* -opaque-pointers -pg
    -pic-is-pie -pic-level= -pointer-tbaa -record-command-line= -relaxed-aliasing
    -stack-protector* -struct-path-tbaa -target-cpu= -target-feature= -triple= -tune-cpu=
    -vectorize-*";

/// LLVM's own options for the passes that have run by the time that the IR is written.
pub(super) const FOR_OPTIMISER: &str = "
    -mllvm=--instrument-cold-function-only-path= -mllvm=--pgo-* -mllvm=-asan-*
    -mllvm=-debug-info-correlate* -mllvm=-dfsan-* -mllvm=-enable-matrix*
    -mllvm=-enable-name-compression* -mllvm=-enable-order-file-instrumentation
    -mllvm=-enable-single-byte-coverage* -mllvm=-enable-value-profiling* -mllvm=-force-vector-*
    -mllvm=-hwasan-* -mllvm=-inline* -mllvm=-instcombine-* -mllvm=-instrprof-*
    -mllvm=-limited-coverage-experimental* -mllvm=-memprof-* -mllvm=-msan-* -mllvm=-pgo-*
    -mllvm=-polly* -mllvm=-profile-correlate* -mllvm=-runtime-counter-relocation*
    -mllvm=-sanitizer-coverage-* -mllvm=-slp-* -mllvm=-system-headers-coverage* -mllvm=-tsan-*
    -mllvm=-unroll-* -mllvm=-vectorize-*";

/// We act on these, or always do what they ask.
pub(super) const IMPLEMENTED: &str = "
    --compress-debug-sections=none --compress-debug-sections=zlib --compress-debug-sections=zstd
    -dwarf-version=0 -dwarf-version=4 -dwarf-version=5 -emit-obj
    -enable-tlsdesc -exception-model=dwarf -fbasic-block-sections=none -fdata-sections
    -fdwarf2-cfi-asm -ffunction-sections -fintegrated-as -fno-emulated-tls -fno-fat-lto-objects
    -fno-lto -fno-lto-unit -fno-pseudo-probe-for-profiling -fno-unified-lto
    -fno-zero-initialized-in-bss -fwarn-stack-size= -gcall-site-info -gdwarf32 -mfpmath=sse
    -mllvm=-generate-arange-section -mnoexecstack --mrelax-relocations -mrelocation-model=pic
    -mrelocation-model=static -mtls-size=12 -mtls-size=24 -S -stack-usage-file= -target-abi=aapcs
    -fsplit-dwarf-inlining -gdwarf64 -gpubnames -split-dwarf-file= -split-dwarf-output=";

/// These choose among LLVM's optimisations, or concern only assembly text, other containers, the
/// tuning of DWARF for a debugger, clang's crash reports, or the compiler's name in `.comment`.
pub(super) const HARMLESS: &str = "
    -debugger-tuning= -faddrsig -fbinutils-version= -femit-compact-unwind-non-canonical
    -femit-dwarf-unwind= -fident -fno-dwarf-directory-asm -fno-ident -fno-preserve-as-comments
    -fno-verbose-asm -fverbose-asm -gno-codeview-command-line
    -inline-asm= -massembler-* -mglobal-merge -mincremental-linker-compatible
    -mllvm=-aarch64-enable-global-merge* -mllvm=-arm-global-merge*
    -mllvm=-combiner-global-alias-analysis* -mllvm=-crash-diagnostics-dir= -mllvm=-disable-lsr
    -mllvm=-enable-emscripten-sjlj -mllvm=-enable-machine-outliner* -mllvm=-global-isel*
    -mllvm=-treat-scalable-fixed-error-as-warning -mllvm=-x86-asm-syntax= -mno-global-merge
    -mno-outline -mno-type-check -moutline -mrelax-all -mthread-model= -object-file-name=
    --output-asm-variant= -Qn -Qy";

/// These choose debug information that we cannot write, which matters only if the job has any.
pub(super) const MISSING_DEBUG_FORMATS: &str = "
    -dwarf-version= -fdebug-ranges-base-address -gcodeview* -gno-call-site-info -gstrict-dwarf
    -mllvm=-generate-type-units";
