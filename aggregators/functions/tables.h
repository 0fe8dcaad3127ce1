/* Every table of scalar functions. Among entries that fit a call equally well, the earlier wins. */
#ifndef AGGREGATORS_FUNCTIONS_TABLES_H
#define AGGREGATORS_FUNCTIONS_TABLES_H

#include "aggregators/expressions/function.h"

/* clang-format off */
#define FUNCTION_TABLES(TABLE) \
    TABLE(logic_functions) \
    TABLE(compare_functions) \
    TABLE(choice_functions) \
    TABLE(arithmetic_functions) \
    TABLE(rounding_functions) \
    TABLE(maths_functions) \
    TABLE(bit_functions) \
    TABLE(list_functions) \
    TABLE(list_summary_functions) \
    TABLE(map_functions) \
    TABLE(summary_functions) \
    TABLE(decayed_functions) \
    TABLE(folded_functions) \
    TABLE(text_slice_functions) \
    TABLE(text_build_functions) \
    TABLE(text_search_functions) \
    TABLE(text_split_functions) \
    TABLE(text_segment_functions) \
    TABLE(regex_functions) \
    TABLE(date_part_functions) \
    TABLE(date_round_functions) \
    TABLE(date_make_functions) \
    TABLE(date_arithmetic_functions) \
    TABLE(date_difference_functions) \
    TABLE(date_text_functions) \
    TABLE(json_read_functions) \
    TABLE(json_build_functions) \
    TABLE(cast_functions) \
    TABLE(pack_functions) \
    TABLE(keyed_functions) \
    /* end */
/* clang-format on */

#define DECLARE_TABLE(name) extern const struct function name[];
FUNCTION_TABLES(DECLARE_TABLE)
#undef DECLARE_TABLE

#endif
